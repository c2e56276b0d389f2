"""The examples in docs/python.md, run as they stand."""

import doctest
import shutil
from pathlib import Path

import pytest

from ringless_server.demo.season import tag_of
from scaffold import a_visit

MANUAL = Path(__file__).parents[3] / "docs" / "python.md"


def _run(*sections):
    text = "".join(part for part in MANUAL.read_text().split("\n## ") if part.startswith(sections))
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert tried >= 4 and not failed


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_tables_and_identifying(trained, seasons, tmp_path):
    a_visit(trained, "oak", 30 * 86_400, said=tag_of(1), tag=tag_of(1))
    a_visit(trained, "oak", 30 * 86_400 + 60, said=tag_of(2))
    (tmp_path / "tits").symlink_to(trained.folder)
    shutil.copytree(seasons / "later", tmp_path / "new-pictures")
    _run("Tables", "Identifying")


def test_counting(heard, tmp_path):
    (tmp_path / "kiwi").symlink_to(heard.folder)
    for bird in (1, 3, 5):
        shutil.copytree(heard.media / "_imported/calls" / f"male-{bird}", tmp_path / "calls" / str(bird))
    _run("Counting")
