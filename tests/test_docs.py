"""The manual does what it says.

The language of a code block says how it is checked:

- ``python`` is run. If its first line is ``# NAME.py``, it is also saved under that name.
- ``sh`` has its ``lfd`` commands run.
- ``yaml`` is a config, and its first line is the command that runs it.
- ``py`` and ``shell`` need a robot, a person or a user's own files, so they are only parsed.
"""

import inspect
import pkgutil
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

import lfd
from lfd import cli

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
RECIPES = ROOT / "docs/recipes.md"  # needs the public recordings: see tests/cli/test_recipes.py


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def blocks(page, *languages):
    """The language, first line number and code of each such block."""
    text = page.read_text("utf-8")
    return [
        (block[1], text.count("\n", 0, block.start(2)), block[2])
        for block in re.finditer(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        if block[1] in languages
    ]


def commands(code):
    """The arguments of each ``lfd`` command, also after a pipe or in a config's comment."""
    lines = re.findall(r"(?:^|^# |\| )lfd (.*)", code.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def _clone(tmp_path, monkeypatch):
    """A scratch copy of the examples. Plots and films are set up, but not rendered."""
    for folder in ("demos_data", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **options: Path(path).touch())
    monkeypatch.setattr("lfd.robots.camera.Camera.picture", lambda *_: Image.new("RGB", (8, 8)))
    yield
    sys.modules.pop("my_driver", None)


@each([page for page in PAGES if page != RECIPES and blocks(page, "python", "sh", "yaml")])
@pytest.mark.usefixtures("_clone")
def test_the_examples_of_a_page_run_from_top_to_bottom(page):
    names = {"__name__": "__main__"}

    for language, line, code in blocks(page, "python", "sh", "yaml"):
        if language == "python":
            if saved := re.match(r"# (\w+\.py)\n", code):
                Path(saved[1]).write_text(code)
            exec(compile("\n" * line + code, str(page), "exec"), names)
            continue
        assert not re.search(r"franka:|ros2:|lerobot:", code), "A real robot needs a shell block."
        if language == "yaml":
            Path(commands(code)[0][1]).write_text(code)
        for words in commands(code):
            assert cli.main(words + ["--headless"] * (words[0] == "replay")) == 0, words


@each([page for page in PAGES if blocks(page, "py", "shell")])
def test_the_examples_that_cannot_run_here_are_well_formed(page):
    for _, line, code in blocks(page, "py"):
        compile("\n" * line + code, str(page), "exec")
    for _, _, code in blocks(page, "shell"):
        for words in commands(code):
            cli._app().parse_args(words, exit_on_error=False)


@pytest.mark.usefixtures("_clone")
def test_make_demo_puts_the_cube_on_the_moved_tray(monkeypatch, capsys):
    recipe = re.search(r"^demo:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    train, film = (shlex.split(line)[1:] for line in recipe.splitlines())
    monkeypatch.setattr(sys, "argv", film)

    assert cli.main([*train, "--set", "plots=false", "evaluate=false"]) == 0
    runpy.run_path(ROOT / film[0], run_name="__main__")

    assert float(re.search(r"([\d.]+) mm", capsys.readouterr().out)[1]) < 10
    assert Path(film[-1]).exists()


def first_table_of_percentages(page):
    tables = re.findall(r"(?:^\|.*\n)+", page.read_text("utf-8"), re.MULTILINE)
    table = next(table for table in tables if re.search(r"\d% \|", table))
    rows = [re.findall(r"([\d.]+)% \|", row) for row in table.splitlines()]
    return [tuple(row) for row in rows if row]


def test_the_readmes_success_rates_are_those_of_the_tasks_page():
    by_benchmark = first_table_of_percentages(README)
    by_condition = first_table_of_percentages(ROOT / "docs/tasks.md")

    assert by_benchmark == list(zip(*by_condition, strict=True))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_within_the_project_lead_to_files_and_headings(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page)))

    assert [link for link in links if not leads_somewhere(link)] == []


@each(PAGES)
def test_the_dotted_names_of_a_page_exist(page):
    for name in re.findall(r"`(?:with )?(lfd(?:\.\w+)+)", prose(page)):
        pkgutil.resolve_name(name)


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(README)] == []


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", prose(ROOT / "docs/architecture.md"))

    assert len(paths) > 30
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "lfd" / p).exists())] == []


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", prose(ROOT / "CHANGELOG.md"), re.MULTILINE)[1] == lfd.__version__


def test_the_reference_pages_list_every_public_name_and_command():
    text = prose(ROOT / "docs/reference.md") + prose(ROOT / "docs/commands.md")
    names = [name for name in lfd.__all__ if not inspect.ismodule(getattr(lfd, name))]

    assert len(names) > 30
    assert [name for name in [*names, *cli.COMMANDS] if f"`{name}`" not in text] == []
