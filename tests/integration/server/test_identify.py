from datetime import date

import av
import numpy as np
from PIL import Image

from constructed.pictures import draw_picture, draw_season
from ringless_device.simulated.script import write_script
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.preprocessing import GREY
from ringless_models.vision.recogniser import Recogniser
from ringless_models.vision.sight import cut_out
from ringless_models.vision.videos import video_frames
from ringless_server.db import schema
from ringless_server.demo.drawing import HEIGHT, WIDTH
from ringless_server.demo.season import tag_of
from ringless_server.imports.pictures import import_pictures
from ringless_server.registry.bundles import choose_bundle
from ringless_shared.records import NOT_OURS, UNKNOWN
from scaffold import a_picture, jpeg, rows, send, table


def _draw(path, birds, seed=0):
    pixels, outlines = draw_picture(0, birds, np.random.default_rng(seed))
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return [outline.box for outline in outlines]


def _answers(ringless, study, path, *options):
    out = study.folder / "out.csv"
    ringless("identify", path, "--csv", out, "--study", study.folder, *options)
    return table(out)


def test_find_gives_a_row_per_bird_and_names_the_files_it_cannot_read(trained, ringless, tmp_path):
    truth = _draw(tmp_path / "in" / "two.PNG", [1, 2])
    _draw(tmp_path / "in" / "none.jpg", [])
    (tmp_path / "in" / "broken.jpg").write_bytes(b"\xff\xd8")
    text = ringless("find", tmp_path / "in", "--csv", tmp_path / "out.csv", "--bundle", choose_bundle(trained, None))
    assert "broken.jpg is damaged" in text
    found = table(tmp_path / "out.csv")
    assert [row["file"] for row in found] == [str(tmp_path / "in" / "two.PNG")] * 2
    sides = np.array([[float(row[name]) for name in ("x", "y", "width", "height")] for row in found])
    assert (overlaps(truth, np.hstack([sides[:, :2], sides[:, :2] + sides[:, 2:]])).max(1) > 0.6).all()


def test_identify_names_known_birds_and_not_strangers(trained, seasons, ringless):
    truth = {row["file"]: row["individual"] for row in table(seasons / "later" / "list.csv")}
    answers = [(truth[row["file"].rsplit("/")[-1]], row) for row in _answers(ringless, trained, seasons / "later")]
    known = [(name, row) for name, row in answers if name < tag_of(100)]
    assert np.mean([row["nearest"] == name for name, row in known]) > 0.9
    assert all(row["individual"] in (name, UNKNOWN) for name, row in known)
    assert np.mean([row["individual"] == UNKNOWN for name, row in answers if name > tag_of(100)]) > 0.6


def test_the_sight_model_sees_no_feeder(trained):
    recogniser = Recogniser(choose_bundle(trained, None))
    picture = Image.fromarray(draw_picture(0, [1], np.random.default_rng(0))[0])
    pixels = cut_out(picture, recogniser.find(picture)[0], recogniser.sight.spec.input, recogniser.sight.spec.masked)
    hidden = (pixels == GREY).all(2)
    assert hidden[[0, 0, -1, -1], [0, -1, 0, -1]].all()
    assert not hidden[32, 32]


def test_a_video_gives_one_identity_per_visit_and_an_annotated_copy(trained, ringless, tmp_path):
    video = tmp_path / "feeder 07:15.mp4"
    with video.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=10, options={"crf": "14"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number, birds in enumerate([[1, 2]] * 15 + [[]] * 30 + [[3]] * 15):
            pixels = draw_picture(0, birds, np.random.default_rng(number // 3))[0]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    visits = _answers(ringless, trained, video, "--annotate", tmp_path / "copies")
    assert sorted((row["nearest"], row["start"]) for row in visits) == [
        (tag_of(1), "0.0"),
        (tag_of(2), "0.0"),
        (tag_of(3), "4.5"),
    ]
    (copy,) = (tmp_path / "copies").iterdir()
    yellow = [(np.abs(np.asarray(frame, int) - (255, 255, 0)).sum(2) < 90).sum() for _, frame in video_frames(copy)]
    assert len(yellow) == 60
    assert yellow[5] > 300 > yellow[30]
    (act,) = write_script([video])
    assert len(list(act.views(2.0))) == 3


def test_a_new_bird_joins_from_ten_pictures_with_no_training(trained, ringless, tmp_path):
    before = choose_bundle(trained, None)
    import_pictures(trained, [draw_season(tmp_path / "new", 0, [60], [date(2025, 6, 1)], 10)])
    assert f"Enrolled {tag_of(60)}" in ringless("enrol", "--study", trained.folder)
    assert (choose_bundle(trained, None) / "sight.onnx").read_bytes() == (before / "sight.onnx").read_bytes()
    for seed in range(10):
        _draw(tmp_path / "again" / f"{seed}.jpg", [60], seed)
    assert sum(row["individual"] == tag_of(60) for row in _answers(ringless, trained, tmp_path / "again")) >= 6
    assert "no new bird" in ringless("enrol", "--study", trained.folder, fails=True)


def test_repeat_strangers_are_grouped_and_named_and_other_animals_stay_out(trained, ringless, tmp_path):
    random, who, here = np.random.default_rng(1), {}, ["--study", trained.folder]

    def view(bird):
        pixels, (outline,) = draw_picture(0, [abs(bird)], random)
        if bird < 0:  # Another species: the same build in other colours.
            body = outline.mask(WIDTH, HEIGHT)
            pixels[body] = pixels[body][:, [2, 0, 1]]
        return jpeg(pixels)

    for turn, bird in enumerate([101, 1, 102, -103] * 4):
        for number in range(4):
            content = view(bird)
            picture = a_picture(600 * turn + 2 * number, content, tag=None)
            send(trained, "oak", [picture], [(picture, content)])
            who[picture.id] = bird
    (tmp_path / "others").mkdir()
    for number in range(10):
        (tmp_path / "others" / f"{number}.jpg").write_bytes(view(-103))
    ringless("import", "pictures", tmp_path / "others", "--individual", "not ours", *here)
    ringless("enrol", *here)
    assert sum(row["individual"] == NOT_OURS for row in _answers(ringless, trained, tmp_path / "others")) >= 6

    assert "the 2 candidates" in ringless("strangers", *here)
    assert "Candidate 2" in (trained.folder / "strangers.html").read_text()
    for number, name in ((1, "Ada"), (2, "Bo")):
        ringless("name", number, name, "--without", 1, *here)
    named = {(row.individual, who[row.picture]) for row in rows(trained, schema.labels) if row.source == "person"}
    assert sorted(bird for _, bird in named) == [101, 102]
    assert {name for name, _ in named} == {"Ada", "Bo"}
