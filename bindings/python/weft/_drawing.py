"""Pictures for a notebook."""

import shutil
import subprocess


def draw(dot: str) -> str | None:
    """SVG. Without Graphviz this gives None, and a notebook shows the object's text."""
    if not shutil.which("dot"):
        return None
    return subprocess.run(
        ["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8", check=True
    ).stdout
