"""The line of R that each export prints is run in R. It needs Rscript with jsonlite, igraph and frictionless."""

import json
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from pycocotools.coco import COCO

from ringless_server.curation import birds
from ringless_server.curation.changes import changing
from ringless_server.fleet.credentials import add_station
from scaffold import NOON, a_read, a_visit, send, table

DIGITS, EXPONENT, NAME = "0620000514", "06200004E4", "Zoë d'Or #2"
# Half past two, in the hour that Berlin has twice.
TWICE = [datetime(2025, 10, 26, hour, 30, tzinfo=UTC).timestamp() for hour in (0, 1)]


@pytest.fixture
def export(study, ringless, tmp_path):
    add_station(study, "oak", latitude=50, longitude=8)
    for second, tag in ((10, DIGITS), (30, EXPONENT), (86_400, "0620000001")):
        a_visit(study, "oak", second, said=tag, tag=tag)
    with changing(study) as change:
        birds.rename(change, "0620000001", NAME)

    def run(what, name, *options):
        said = ringless("export", what, "--out", tmp_path / name, *options, "--study", study.folder)
        return said.partition("In R: ")[2].partition("\n")[0]

    return run


def _in_r(*lines):
    if not shutil.which("Rscript"):
        pytest.skip("needs R")
    script = "\n".join([*lines[:-1], f"cat(jsonlite::toJSON({lines[-1]}, digits = NA))"])
    done = subprocess.run(["Rscript", "--encoding=UTF-8", "-"], input=script, capture_output=True, encoding="utf-8")
    if "there is no package called" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_r_reads_tags_and_histories_as_text(export, tmp_path):
    lines = [export(what, f"{what}.csv") for what in ("reads", "visits", "identifications", "calls", "birds", "effort")]
    lines += [export("gbi", "gbi.csv"), export("network", "birds.graphml"), export("mark", "mark.csv")]
    assert "RMark::import.chdata" in export("mark", "mark.txt")
    assert 'detector = "proximity"' in export("secr", "secr")
    found = _in_r(
        *lines,
        # RMark and secr read their files in this way.
        f'rmark <- read.table("{tmp_path}/mark.txt", colClasses = "character", header = TRUE, encoding = "UTF-8")',
        f'traps <- read.table("{tmp_path}/secr/traps.txt", colClasses = "character")',
        f'captures <- read.table("{tmp_path}/secr/captures.txt", colClasses = "character")',
        "list(unique(reads$individual), visits$individual, unique(identifications$individual), birds$individual, "
        "colnames(gbi), igraph::V(network)$name, histories$individual, rmark$individual, "
        "c(histories$ch, rmark$ch), igraph::E(network)$weight, visits$clock_synchronised, effort$sensor, traps$V4, "
        "captures$V3)",
    )
    assert found[:8] == [[DIGITS, EXPONENT, NAME]] * 3 + [[EXPONENT, DIGITS, NAME]] * 5
    assert found[8:] == [["10", "10", "01"] * 2, [1], [True] * 3, ["reader", "camera"], ["11"], ["1", "1", "2"]]
    assert (tmp_path / "mark.txt").read_text(encoding="utf-8").startswith("ch\tindividual\tsex\t")


def test_frictionless_reads_the_camtrap_package(export, real_data, tmp_path):
    line = export("camtrap-dp", "package", "--species", "Parus major")
    description = json.loads((file := tmp_path / "package/datapackage.json").read_text())
    for resource in description["resources"]:  # In place of fetching it.
        resource["schema"] = json.loads(
            (real_data / "camtrap-dp-schemas" / resource["schema"].split("/")[-1]).read_text()
        )
    file.write_text(json.dumps(description))
    found = _in_r(
        line,
        'tables <- lapply(c("deployments", "media", "observations"), frictionless::read_resource, package = package)',
        "list(sapply(tables, nrow), sapply(tables, function(own) nrow(readr::problems(own))), "
        "unique(tables[[3]]$individualID), as.numeric(tables[[2]]$timestamp[1]))",
    )
    assert found == [[1, 6, 9], [0, 0, 0], [DIGITS, EXPONENT, NAME], [NOON + 10]]


def test_feedrs_times_are_right_in_summer_and_in_the_repeated_hour(study, export, tmp_path):
    send(study, "oak", [a_read(utc - NOON) for utc in TWICE])
    line = export("feedr", "feedr.csv")
    times = [row["time"] for row in table(tmp_path / "feedr.csv")]
    assert times == sorted(times)
    assert times[-2:] == ["2025-10-26 01:30:00", "2025-10-26 02:30:00"] and 'tz = "Europe/Berlin"' in line
    # feedr takes a zone for its standard time.
    found = _in_r(
        "load <- function(own, tz) own",
        line.replace("feedr::load_format", "load"),
        'as.numeric(as.POSIXct(reads$time, tz = "Etc/GMT-1"))',
    )
    assert [found[0], *found[-2:]] == [NOON + 9, *TWICE]


def test_every_coco_annotation_has_a_mask(export, tmp_path):
    export("coco", "coco.json")
    coco = COCO(tmp_path / "coco.json")
    assert [coco.annToMask(annotation).sum() for annotation in coco.anns.values()] == [36 * 24] * 6
