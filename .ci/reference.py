"""Usage: reference.py BINARY [--write]. Checks or rewrites the manual's lists of commands, calls and error reasons."""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PROTO = Path("proto/tensormeta/v1")
PAGES = Path("docs/reference")


def commented(source: str, declaration: str) -> Iterator[tuple[str, str]]:
    """The name that each match of `declaration` captures, with the comment above it."""
    for comment, name in re.findall(rf"^((?: *//.*\n)*) *{declaration}", source, re.MULTILINE):
        if not comment:
            sys.exit(f"{name} needs a comment in {PROTO}")
        yield name, " ".join(line.strip().removeprefix("// ") for line in comment.splitlines())


def commands(binary: str) -> Iterator[str]:
    usage = subprocess.check_output([binary, "--help"], text=True)
    listing = usage.split("Commands:\n")[1].split("\n\n")[0]
    # A description that is too long for its line continues with a deeper indent.
    for name, description in re.findall(r"^  (\w+) +(.*(?:\n   .*)*)", listing, re.MULTILINE):
        if name != "help":
            yield f"- `{name}`: {' '.join(description.split())}."


def calls() -> Iterator[str]:
    # The service for tensors comes first, and the others follow by name.
    for file in sorted(PROTO.glob("*_service.proto"), key=lambda file: (file.stem != "tensor_service", file)):
        source = file.read_text()
        [service] = re.findall(r"^service (\w+)", source, re.MULTILINE)
        yield f"\n## {service}\n"
        for name, comment in commented(source, r"rpc (\w+)"):
            first_sentence = comment.split(". ")[0].removesuffix(".")
            yield f"- `{name}`: {first_sentence}."


def reasons() -> Iterator[str]:
    for name, comment in commented((PROTO / "error.proto").read_text(), r"REASON_(?!UNSPECIFIED)(\w+) ="):
        yield f"- `{name}`: {comment}"


def with_list(text: str, name: str, items: Iterator[str]) -> str:
    start, end = f"<!-- generated: {name} -->\n", "<!-- end -->\n"
    before, rest = text.split(start)
    _, after = rest.split(end)
    body = "\n".join(items).strip()
    return f"{before}{start}\n{body}\n\n{end}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    for name, items in [("commands", commands(options.binary)), ("calls", calls()), ("errors", reasons())]:
        page = PAGES / f"{name}.md"
        current = with_list(page.read_text(), name, items)
        if options.write:
            page.write_text(current)
        elif current != page.read_text():
            sys.exit(f"{page} is stale; run: python3 .ci/reference.py {options.binary} --write")


main()
