"""Runs the curl and grpcurl calls in a page's console blocks and compares their output: transcript.py PAGE HOST:PORT"""

import difflib
import re
import subprocess
import sys
from pathlib import Path

SHOWN_ADDRESS = "127.0.0.1:50051"
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A command runs on past a backslash or inside quotes. Its output runs to the next prompt.
CALL = re.compile(r"""^\$ ((?:grp)?curl (?:'[^']*'|"[^"]*"|\\.|[^\n])*)\n(.*?)(?=^\$ |\Z)""", re.MULTILINE | re.DOTALL)


def lines(output: str) -> list[str]:
    return [line.rstrip().expandtabs() for line in output.strip().splitlines()]


def with_elisions(printed: list[str], shown: list[str]) -> list[str]:
    """`shown` if it is what was printed, with a line of "..." standing for any lines. Otherwise `printed`."""
    pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
    return shown if re.fullmatch(pattern, "".join(line + "\n" for line in printed)) else printed


def prints_as_shown(command: str, shown: str, address: str) -> bool:
    if SHOWN_ADDRESS not in command:
        sys.exit(f"this call does not go to {SHOWN_ADDRESS}: {command}")
    script = "exec 2>&1\n" + command.replace(SHOWN_ADDRESS, address)
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60).stdout
    difference = list(difflib.unified_diff(lines(shown), lines(printed), "shown", "printed", lineterm=""))
    if difference:
        print(f"$ {command}", *difference, sep="\n")
    return not difference


if __name__ == "__main__":
    page, address = sys.argv[1:]
    calls = [call for block in BLOCK.findall(Path(page).read_text()) for call in CALL.findall(block)]
    passed = sum(prints_as_shown(command, shown, address) for command, shown in calls)
    print(f"{page}: {passed} of {len(calls)} calls print what is shown")
    sys.exit(not calls or passed < len(calls))
