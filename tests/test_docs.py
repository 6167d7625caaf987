"""The manual does what it says."""

import inspect
import re
import shutil
from pathlib import Path

import pytest

import lfd

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def python_blocks(page):
    """Each block's code, padded so that a traceback gives its line in the page."""
    text = page.read_text("utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(1)) + block[1]
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    ]


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    for folder in ("demos_data", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}

    for code in python_blocks(page):
        exec(compile(code, str(page), "exec"), names)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_within_the_project_lead_to_files_and_headings(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page)))

    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")

    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", prose(ROOT / "docs/architecture.md"))
    paths.remove("modes/N")  # a group in the model file

    assert len(paths) > 30
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "lfd" / p).exists())] == []


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", prose(ROOT / "CHANGELOG.md"), re.MULTILINE)[1] == lfd.__version__


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    names = [name for name in lfd.__all__ if not inspect.ismodule(getattr(lfd, name))]

    assert len(names) > 30
    assert [name for name in names if f"`{name}`" not in reference] == []
