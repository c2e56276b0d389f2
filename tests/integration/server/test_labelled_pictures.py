from collections import Counter

import numpy as np

from constructed.pictures import draw_picture
from ringless_models.vision.recogniser import Recogniser
from ringless_server.datasets.sight import check_pictures, labelled_pictures
from ringless_server.evidence import label_rule
from ringless_server.registry.bundles import choose_bundle
from scaffold import OTHER_TAG, TAG, a_picture, a_read, jpeg, send


def test_pictures_from_before_any_finder_are_judged_by_the_finder_that_came_later(trained):
    random, good = np.random.default_rng(0), set()

    def photograph(at, birds, reads, **changes):
        content = jpeg(draw_picture(0, birds, random)[0])
        picture = a_picture(at, content, **changes)
        send(trained, "oak", [picture, *(a_read(at + after, tag) for after, tag in reads)], [(picture, content)])
        return picture.id

    steady = [(-0.1, TAG), (0.2, TAG)]
    good = {photograph(10 * turn, [1], steady) for turn in range(1, 9)}
    photograph(100, [1, 2], steady)
    photograph(110, [], steady)
    photograph(120, [1], [*steady, (0.5, OTHER_TAG)])
    photograph(130, [1], steady[:1])
    send(trained, "elm", [a_read(130.2)])
    photograph(140, [1], steady, perch=(0, 0, 0.05, 0.05))

    labelled, left_out = labelled_pictures(trained, np.inf)
    assert left_out == {label_rule.TWO_TAGS: 1, label_rule.ONE_SIDE: 1}
    recogniser = Recogniser(choose_bundle(trained, None))
    ours = [picture for picture in labelled if picture.individual == TAG]
    data = check_pictures(ours, Counter(), recogniser.finder, 99)
    kept = {picture.id for picture in data.pictures}
    assert kept <= good
    assert len(kept) >= 6
    for reason in (label_rule.CROWD, label_rule.NO_BIRD, label_rule.OFF_PERCH):
        assert reason in " ".join(data.notes)
    assert not check_pictures(ours, Counter(), None, 99).pictures
