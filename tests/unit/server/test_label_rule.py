import pytest

from ringless_server.evidence import label_rule
from ringless_shared.records import WHOLE_PICTURE
from scaffold import OTHER_TAG, TAG


@pytest.mark.parametrize(
    ("reads", "reason"),
    [
        ([(9.8, TAG), (10.2, TAG)], None),
        ([(7, OTHER_TAG), (10, TAG), (10.3, TAG)], None),
        ([(9.8, TAG)], label_rule.ONE_SIDE),
        ([(10.2, TAG)], label_rule.ONE_SIDE),
        ([(9.8, TAG), (12, TAG)], label_rule.ONE_SIDE),
        ([(9.8, TAG), (10.2, TAG), (10.7, OTHER_TAG)], label_rule.TWO_TAGS),
        ([(9.2, OTHER_TAG), (9.8, TAG), (10.2, TAG)], label_rule.TWO_TAGS),
    ],
)
def test_one_tag_on_both_sides(reads, reason):
    assert label_rule.against_tag(TAG, 10, reads) == reason


def test_a_doubtful_second_bird_spoils_a_label():
    assert label_rule.against_birds([(0, 0, 9, 9)], 0, (99, 99), WHOLE_PICTURE) is None
    assert label_rule.against_birds([(0, 0, 9, 9)], 1, (99, 99), WHOLE_PICTURE) == label_rule.CROWD
