import json

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from ringless_models.training.finder import teachers
from ringless_models.training.loop import Job
from ringless_models.training_settings import FinderSettings
from ringless_models.vision.boxes import overlaps
from ringless_models.vision.outlines import Outline, Outlined
from ringless_server.datasets import finder, outlining
from ringless_server.demo.drawing import draw_picture
from ringless_server.imports.boxes import import_boxes
from ringless_server.imports.pictures import import_pictures
from ringless_server.progress import progress
from ringless_shared.errors import RinglessError
from scaffold import a_picture, jpeg, make_study, noise, send, write_noise


def test_detr_and_sam_outline_real_birds(real_data):
    folder = real_data / "feeder-frames"
    coco = json.loads((folder / "train.json").read_text())
    teacher, fits = teachers.DetrSam(), []
    for image in coco["images"][:3]:
        outlines = [outline for outline in teacher.outline(Image.open(folder / image["file_name"])) if outline.sure]
        for bird in (marked for marked in coco["annotations"] if marked["image_id"] == image["id"]):
            left, top, width, height = bird["bbox"]
            truth = Outline(box=(left, top, left + width, top + height), polygons=bird["segmentation"])
            best = outlines[overlaps(truth.box, [outline.box for outline in outlines]).argmax()]
            ours, theirs = best.mask(960, 540), truth.mask(960, 540)
            fits.append((ours & theirs).sum() / (ours | theirs).sum())
    assert np.mean(np.array(fits) > 0.7) > 0.6


def test_mask_rcnn_loads_a_file_and_learns_from_peoples_outlines(tmp_path):
    torch.manual_seed(0)
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    for name, value in backbone.state_dict().items():
        if name.endswith("bn3.weight"):
            value.zero_()  # Random residual blocks under frozen normalisation would overflow.
    torch.save(MaskRCNN(backbone, 91).state_dict(), tmp_path / "weights.pt")
    pixels, outlines = draw_picture(0, [1], np.random.default_rng(0))
    Image.fromarray(pixels).save(tmp_path / "bird.png")
    teacher = teachers.MaskRcnn(str(tmp_path / "weights.pt"), long_side=96)
    heads = teacher._model.roi_heads
    heads.fg_bg_sampler.batch_size_per_image, teacher._model.rpn._post_nms_top_n = 16, {"training": 30, "testing": 30}
    bias = heads.box_predictor.cls_score.bias
    before = bias.detach().clone()
    teacher.fine_tune(Job(tmp_path, progress), [Outlined(tmp_path / "bird.png", outlines)], epochs=4)
    assert set(torch.nonzero(bias > before).ravel().tolist()) == {0, 16}, "only background and bird gain"
    bias.data[16] = 20
    assert all(outline.sure for outline in teacher.outline(Image.fromarray(pixels)))
    assert teacher.outline(Image.fromarray(pixels))

    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pt")
    with pytest.raises(RinglessError, match="does not hold weights"):
        teachers.MaskRcnn(str(tmp_path / "other.pt"))


class WideBirdsOnly:
    """Stands in for a teacher, and misses the bird in every narrow picture."""

    asked = 0

    def outline(self, picture):
        WideBirdsOnly.asked += 1
        return [Outline(box=(1, 1, 20, 20), polygons=[[1, 1, 20, 1, 20, 20]])] if picture.width >= 48 else []


def test_the_teacher_is_asked_once_yields_to_people_and_is_not_believed_against_a_label(tmp_path, monkeypatch):
    monkeypatch.setattr(outlining, "DetrSam", WideBirdsOnly)
    study = make_study(tmp_path / "study", finder=FinderSettings(sample=31))
    for number in range(31):
        write_noise(tmp_path / "in" / "Blue" / f"{number}.jpg", number, width=48 if number < 21 else 40)
    import_pictures(study, [tmp_path / "in"])
    drawn = {"image_id": 1, "segmentation": [[5, 5, 30, 5, 30, 30]]}
    (tmp_path / "boxes.json").write_text(
        json.dumps({"images": [{"id": 1, "file_name": "in/Blue/0.jpg"}], "annotations": [drawn]})
    )
    import_boxes(study, [tmp_path / "boxes.json"])
    content = jpeg(noise(99, 40))
    empty = a_picture(0, content, tag=None, trigger="empty")
    send(study, "oak", [empty], [(empty, content)])

    for _ in range(2):
        data = finder.gather_outlines(study, Job(study.work, progress), np.inf)
        assert WideBirdsOnly.asked == 31
    boxes = [[outline.box for outline in example.outlines] for example in data.training + data.validation]
    assert sorted(boxes) == [[], *[[(1, 1, 20, 20)]] * 20, [(5, 5, 30, 30)]]
    assert "no bird in 10 of 30" in data.notes[0]
    assert "import boxes" in data.notes[0]
