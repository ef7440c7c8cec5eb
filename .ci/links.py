"""Checks that each relative link in the Markdown files reaches a file, and a heading if it names one.

Comments and messages in other files name pages as `docs/...`, and those must exist too.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """The headings as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    for link in re.findall(r"\]\(([^)]+)\)", without_code):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: the link to {link} is broken"


def git(*arguments: str) -> list[str]:
    return subprocess.check_output(["git", *arguments], text=True).splitlines()


faults = [fault for page in git("ls-files", "*.md") for fault in broken_links(Path(page))]
for mention in git("grep", "-IoE", r"docs/[a-z/-]+\.md", "--", ":!*.md"):
    if not Path(mention.split(":")[1]).exists():
        faults.append(f"{mention} does not exist")
sys.exit("\n".join(faults) or None)
