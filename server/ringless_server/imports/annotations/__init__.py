"""Files of outlines. Each format's `read` gives the outlines, and notes on what was left out."""

import json
from pathlib import Path
from xml.etree import ElementTree

from pydantic import ValidationError

from ringless_server.imports.annotations import coco, cvat, megadetector, via
from ringless_server.imports.annotations.shapes import Annotated
from ringless_shared.errors import RinglessError, explain
from ringless_shared.io.tables import AS_USUAL, TableOptions
from ringless_shared.io.text import read_text

_UNKNOWN = "is neither COCO nor VIA annotations, nor CVAT's or MegaDetector's"


def _read(path: Path, options: TableOptions) -> tuple[Annotated, list[str]]:
    if path.suffix.lower() == ".csv":
        return via.read(via.table_entries(path, options))
    text = read_text(path, options.encoding)
    if path.suffix.lower() == ".xml":
        return cvat.read(ElementTree.fromstring(text))
    data = json.loads(text)
    if "images" in data and "annotations" in data:
        return coco.read(coco.Coco.model_validate(data))
    if "images" in data:
        return megadetector.read(megadetector.Results.model_validate(data))
    return via.read([via.Entry.model_validate(entry) for entry in data.get("_via_img_metadata", data).values()])


def read_annotations(path: Path, options: TableOptions = AS_USUAL) -> tuple[Annotated, list[str]]:
    try:
        return _read(path, options)
    except json.JSONDecodeError as error:
        raise RinglessError(f"{path} does not hold valid JSON: {error}") from None
    except ValidationError as error:
        trouble = "has a broken outline" if error.title in ("Outline", "RunLengths") else _UNKNOWN
        raise RinglessError(f"{path} {trouble}: {explain(error)}") from None
    except KeyError as error:
        raise RinglessError(f"{path} {_UNKNOWN}: {error} is missing") from None
    except (TypeError, ValueError, AttributeError, RecursionError, OverflowError, ElementTree.ParseError) as error:
        raise RinglessError(f"{path} {_UNKNOWN}: {error}") from None
