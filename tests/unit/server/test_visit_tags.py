import pytest

from ringless_server.evidence.visit_tags import tag_of_visit
from scaffold import OTHER_TAG, TAG

READS = [(second / 3, TAG) for second in range(-1, 14)]


@pytest.mark.parametrize(
    ("pictured", "near", "tag"),
    [
        ([(0, 1), (2, 1), (4, 1)], READS, TAG),
        ([(0, 1), (2, 2), (4, 1)], READS, ""),
        ([(0, 1), (2, 1), (4, 1)], [*READS, (4.9, OTHER_TAG)], ""),
        ([(0, 1), (2, 1), (4, 1)], READS[:3], ""),
        ([(0, 1)], [], ""),
    ],
)
def test_a_visit_is_a_test_only_if_one_tag_vouches_for_one_bird(pictured, near, tag):
    assert tag_of_visit(pictured, near) == tag
