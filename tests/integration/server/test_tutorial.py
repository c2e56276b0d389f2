"""The tutorial's commands, on simulated birds. Its output must still be what they print, but for the figures."""

import re
import shlex
from pathlib import Path

import numpy as np
from PIL import Image

from constructed.pictures import draw_picture
from scaffold import table

TUTORIAL = Path(__file__).parents[3] / "docs" / "tutorial.md"
BIRDS = ("Alder", "Briar", "Clover", "Dock", "Elder", "Fern")


def write_pictures(home, draw):
    """Four days of each bird in `birds/`, and in `new/` two of them later, and a stranger."""

    def write(path, bird):
        pixels, (outline,) = draw(0, [bird], np.random.default_rng([*path.name.encode(), bird]))
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).crop(outline.box).save(path)

    for bird, name in enumerate(BIRDS, 1):
        for day, minute in np.ndindex(4, 3):
            write(home / "birds" / name / f"2025-05-0{day + 1}_1{bird}-{minute}0-00.jpg", bird)
    for number, bird in enumerate((1, 4, 101), 1):
        write(home / "new" / f"IMG_000{number}.jpg", bird)


def _wording(line):
    return re.sub(r"\d{4}-[0-9a-f]{6}|[\d.]*\d", "N", line)


def test_the_tutorial_can_be_followed_to_the_letter(constructed, ringless, tmp_path, monkeypatch):
    write_pictures(tmp_path, draw_picture)
    monkeypatch.chdir(tmp_path)
    blocks = "".join(re.findall(r"```console\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL))
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$\n].*\n)*)", blocks):
        program, *arguments = shlex.split(command)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        if arguments == ["retrain"]:  # Comparing recipes takes a download, and gives other lines for other birds.
            arguments, shown = [*arguments, "--recipe", "compact"], shown.splitlines()[-1]
        printed = set(map(_wording, ringless(*arguments).splitlines()))
        assert set(map(_wording, shown.splitlines())) - {"…"} <= printed, command
    answers = table(Path("who.csv"))
    assert [row["individual"] for row in answers] == ["Alder", "Dock", "unknown"]
    assert ",".join(answers[0]) in TUTORIAL.read_text(encoding="utf-8")
