"""Usage: transcript.py PAGE HOST:PORT FOLDER. Runs a page's console blocks in the folder, and compares their output.

A block of Python whose first line is a comment such as `# heads.py` is first saved there under that name.
"""

import difflib
import os
import re
import subprocess
import sys
from pathlib import Path

SHOWN_ADDRESS = "127.0.0.1:50051"
# conformance/proxy/random_requests.py makes this call, since it needs a model server.
PROXY_ADDRESS = "127.0.0.1:8000/"
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"^```python\n(# (\w+\.py)\n.*?)^```", re.MULTILINE | re.DOTALL)
# A command runs on past a backslash or inside quotes. Its output runs to the next prompt.
COMMAND = re.compile(r"""^\$ ((?:'[^']*'|"[^"]*"|\\.|[^\n])*)\n(.*?)(?=^\$ |\Z)""", re.MULTILINE | re.DOTALL)


def lines(output: str) -> list[str]:
    return [line.rstrip().expandtabs() for line in output.strip().splitlines()]


def with_elisions(printed: list[str], shown: list[str]) -> list[str]:
    """`shown` if it is what was printed, with a line of "..." standing for any lines. Otherwise `printed`."""
    pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
    return shown if re.fullmatch(pattern, "".join(line + "\n" for line in printed)) else printed


def prints_as_shown(command: str, shown: str, address: str, folder: str) -> bool:
    if "curl " in command and SHOWN_ADDRESS not in command:
        sys.exit(f"this call does not go to {SHOWN_ADDRESS}: {command}")
    if lines(shown) == ["..."]:
        sys.exit(f"any output would pass for this command: {command}")
    script = ["bash", "-c", "exec 2>&1\n" + command.replace(SHOWN_ADDRESS, address)]
    environment = os.environ | {"TENSORMETA_SERVER": f"http://{address}", "NO_COLOR": "1"}
    printed = subprocess.run(script, capture_output=True, text=True, cwd=folder, env=environment, timeout=120).stdout
    found = with_elisions(lines(printed), lines(shown))
    difference = list(difflib.unified_diff(lines(shown), found, "shown", "printed", lineterm=""))
    if difference:
        print(f"$ {command}", *difference, sep="\n")
    return not difference


def main(page: str, address: str, folder: str) -> None:
    text = Path(page).read_text()
    for program, name in FILE.findall(text):
        Path(folder, name).write_text(program)
    examples = [example for block in BLOCK.findall(text) for example in COMMAND.findall(block)]
    examples = [(command, shown) for command, shown in examples if PROXY_ADDRESS not in command]
    passed = sum(prints_as_shown(command, shown, address, folder) for command, shown in examples)
    print(f"{page}: {passed} of {len(examples)} commands print what is shown")
    sys.exit(not examples or passed < len(examples))


main(*sys.argv[1:])
