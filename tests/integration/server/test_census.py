import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from scaffold import table

CALLS, BIRDS = make_blobs([40, 20, 10, 6], 5, cluster_std=0.7, random_state=3)


def _write(path, separator=",", decimal=".", title=""):
    rows = [
        [str(row + 1), str(bird * 1000), *(f"{x:.3f}".replace(".", decimal) for x in call)]
        for row, (call, bird) in enumerate(zip(CALLS, BIRDS, strict=True))
    ]
    rows[5][3] = "NA"
    path.write_text(title + "\n".join(map(separator.join, [["", "Individual", *"abcde"], *rows])))
    return path


def test_a_table_needs_no_study_and_keeps_its_rows_in_order(ringless, tmp_path):
    said = ringless("census", "--features", _write(tmp_path / "plain.csv"), "--csv", tmp_path / "out.csv")
    assert "4 birds" in said and "5 features: a, b, c, d, e" in said
    clusters = [row["cluster"] for row in table(tmp_path / "out.csv")]
    assert clusters[5] == ""
    assert adjusted_rand_score(np.delete(BIRDS, 5), np.delete(clusters, 5)) == 1
    assert "data:image/svg+xml" in (tmp_path / "out.html").read_text()
    other = _write(tmp_path / "excel.csv", ";", ",", "Owls 2025;;\n\n")
    other.write_text(f"{other.read_text().rstrip()}\nTotal{';9' * other.read_text().split()[-1].count(';')}\n")
    ringless("census", "--features", other, "--csv", tmp_path / "out.csv")
    assert [row["cluster"] for row in table(tmp_path / "out.csv")] == clusters


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,oops\n5,6\n", "line 3: 'oops'"),
        ("a,b\nx,y\n", "no column of numbers"),
        ("1.5,2.5\n3.5,4.5\n", "header"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(text, cause, ringless, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    assert cause in ringless("census", "--features", tmp_path / "in.csv", "--csv", tmp_path / "out.csv", fails=True)
    assert "overwrite" in ringless(
        "census", "--features", tmp_path / "in.csv", "--csv", tmp_path / "in.csv", fails=True
    )


def test_too_many_voices_are_refused_and_not_undercounted(ringless, tmp_path, monkeypatch):
    monkeypatch.setattr("ringless_models.clustering.opinions._MOST_CLUSTERS", 12)
    calls, _ = make_blobs([4] * 30, 8, cluster_std=0.2, random_state=0)
    np.savetxt(tmp_path / "in.csv", calls, delimiter=",", header="a,b,c,d,e,f,g,h", comments="")
    said = ringless("census", "--features", tmp_path / "in.csv", "--csv", tmp_path / "out.csv", fails=True)
    assert "birds or more" in said
