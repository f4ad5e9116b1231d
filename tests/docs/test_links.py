"""Every relative link leads somewhere, and so does every page that the source names."""

import subprocess

import pytest
from markdown_pages import ROOT, all_pages, anchors, links


def broken_links(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not anchor:
            return target.exists()
        return target.is_file() and anchor in anchors(target.read_text())

    return [link for link in links(page.read_text()) if not resolves(link)]


@pytest.mark.parametrize("page", all_pages())
def test_links_and_anchors_resolve(page):
    assert broken_links(ROOT / page) == []


def test_the_contents_list_every_page():
    docs = ROOT / "docs"
    listed = {docs / link.partition("#")[0] for link in links((docs / "README.md").read_text())}
    assert set(docs.glob("*/*.md")) - listed == set()


def test_pages_that_the_source_names_exist():
    command = ["git", "grep", "-ohE", r"docs/[a-z/-]+\.md", "--", ":!*.md"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split()
    assert [name for name in names if not (ROOT / name).exists()] == []


def test_a_missing_file_or_anchor_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# C and C++\n## Twice\n## Twice\n```sh\n# Comment\n[in code](absent.md)\n```\n"
        "[a](#c-and-c) [b](page.md#twice-1) [c](https://example.com) `x[0](y)` [d](#comment) ![e](gone.svg)\n"
    )
    assert broken_links(page) == ["#comment", "gone.svg"]
