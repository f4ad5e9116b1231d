"""Reads the fenced blocks, links and anchors of the project's Markdown files."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

FENCE = re.compile(
    r"^(?:<!-- not tested: (?P<excuse>\S[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
FILE_NAME = re.compile(r"(?:#|//) (\w+\.\w+)\n")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    code: str
    excuse: str | None

    @property
    def file_name(self):
        """The name in a first line such as `// app.cpp`, or None."""
        match = FILE_NAME.match(self.code)
        return match and match[1]


def all_pages():
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [name for name in names if (ROOT / name).exists()]


def blocks(text):
    return [
        Block(text.count("\n", 0, match.start("code")), match["language"], match["code"], match["excuse"])
        for match in FENCE.finditer(text)
    ]


def links(text):
    """The targets of links and images, apart from those in code and those with a scheme."""
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose) if not re.match(r"[a-z]+:", target)]


def anchors(text):
    """Each heading's anchor as GitHub spells it, with -1, -2 and so on after one that repeats."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE):
        anchor = plain = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{plain}-{repeats}"
        found.add(anchor)
    return found
