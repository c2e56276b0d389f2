"""CVAT's own XML for images."""

import re
from xml.etree.ElementTree import Element

from ringless_models.vision.outlines import Outline
from ringless_server.imports.annotations.shapes import Annotated, around, birds_among, turned


def _outline(shape: Element) -> Outline:
    if shape.tag == "polygon":
        polygon = [float(value) for value in re.split("[,;]", shape.attrib["points"])]
        return Outline(box=around([polygon]), polygons=[polygon])
    if shape.tag != "box":
        raise ValueError(f"it has a {shape.tag}. Export it from CVAT as COCO")
    left, top, right, bottom = (float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    return Outline(box=turned((left, top, right, bottom), float(shape.get("rotation", 0))))


def read(root: Element) -> tuple[Annotated, list[str]]:
    shapes = {picture: [shape for shape in picture if shape.tag != "tag"] for picture in root.findall("image")}
    birds, notes = birds_among({shape.get("label", "") for own in shapes.values() for shape in own})
    annotated: Annotated = {}
    for picture, own in shapes.items():
        outlines = [_outline(shape) for shape in own if shape.get("label", "") in birds]
        annotated[picture.attrib["name"]] = outlines, (int(picture.attrib["width"]), int(picture.attrib["height"]))
    return annotated, notes
