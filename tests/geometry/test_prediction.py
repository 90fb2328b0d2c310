import tracemalloc

import numpy as np
import pytest

from eigencut._core.blocks import threads
from eigencut.geometry.prediction import EmbeddedRule, LinearRule, Merged, NeighborExtension, Vote
from eigencut.geometry.sampling import NearestVote

K, RNG = 1000, np.random.default_rng(0)
POINTS = np.mgrid[:40, :40].reshape(2, -1).T.astype(np.float32)
LABELS, ORDER = RNG.integers(8, size=len(POINTS), dtype=np.int32), RNG.permutation(K)
RULE = EmbeddedRule(NeighborExtension(POINTS, POINTS - 20), LinearRule(RNG.normal(size=(2, K)), np.zeros(K)))
CLASSIFIERS = [Vote(POINTS, LABELS, K), NearestVote(POINTS, LABELS, K), RULE, Merged(RULE, ORDER)]


def halves(n):
    """Fitted points, and points midway between them, where votes tie."""
    return np.random.default_rng(1).integers(80, size=(n, 2)).astype(np.float32) / 2


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_labels_and_strengths_are_those_of_the_whole_table(classifier):
    table = classifier.probabilities(points := halves(700))[:, ORDER]
    assert np.array_equal(classifier.choose(points, ORDER), table.argmax(axis=1))
    np.testing.assert_allclose(classifier.strengths(points, ORDER), table.max(axis=1))
    np.testing.assert_allclose(table.sum(axis=1), 1)


@pytest.mark.parametrize("classifier", CLASSIFIERS[:3])
def test_neither_needs_that_table(classifier):
    points = halves(20_000)
    classifier.choose(points[:1], ORDER)
    with threads(1):
        tracemalloc.start()
        classifier.choose(points, ORDER), classifier.strengths(points, ORDER)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < len(points) * K * 8 / 4
