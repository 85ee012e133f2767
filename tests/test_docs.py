"""The manual's examples run, and it names every command."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import skewscope

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [page for page in PAGES if page.name != "reference.md"]  # made from the docstrings
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)


def examples(page):
    """The page's `console` and `python` blocks as one Python script, and the output that the page shows."""
    script, shown = [], []
    for language, block in re.findall(
        r"^```(console|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    ):
        if language == "python":
            script.append(block)
        else:
            commands = "\n".join(COMMAND.findall(block))
            script.append(f"__import__('subprocess').run(['bash', '-ec', {commands!r}], check=True)")
            shown += re.split(r"\.\.\.|…$", COMMAND.sub("...", block), flags=re.MULTILINE)
    return "\n".join(script), shown


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)[0]], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order_and_print_what_it_shows(page, tmp_path, request):
    script, shown = examples(page)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SKEWSCOPE_HOME": str(tmp_path),
        "COLUMNS": "110",
    }
    if "DATA" in script:
        environment["DATA"] = str(request.getfixturevalue("shared_data"))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    printed = "".join(done.stdout.split())
    for passage in filter(str.strip, shown):
        _, found, printed = printed.partition("".join(passage.split()))
        assert found, f"The page shows:\n{passage}\nbut the commands printed:\n{done.stdout}"


@pytest.mark.parametrize("path", [function.command_path for function in skewscope.COMMANDS])
def test_a_page_shows_how_to_use_each_command(path):
    guides = [page for page in PAGES if page.name not in ("performance.md", "validation.md")]
    assert any(re.search(rf"(skewscope |`){path}\b", page.read_text()) for page in guides)


def test_each_option_that_the_manual_shows_exists(cli):
    for page in PAGES:
        for function in skewscope.COMMANDS:
            lines = re.findall(
                rf"skewscope {function.command_path} ((?:[^\n`#|]*\\\n)*[^\n`#|]*)", page.read_text()
            )
            if options := set(re.findall(r"(?<!\S)--[a-z][a-z-]*", " ".join(lines))) - {"--help"}:
                assert options <= set(
                    re.findall(r"--[a-z][a-z-]*", cli(*function.command_path.split(), "--help").out)
                ), page.name
