"""Turn the embedding towards the pairs, so that whole regions follow them and not only the rows named."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eigencut import progress
from eigencut.labeling.base import Labeling
from eigencut.pairs import Pairs
from eigencut.solvers.base import Problem, Solution

#: Vectors to compute beyond those that the labeller reads, to give the turn some room.
SPARE_VECTORS = 4
_STRENGTHS = (0.3, 1.5, 8.0)  # Relative to the largest eigenvalue at hand.


def steer(
    labeling: Labeling,
    labeler: Callable[[Problem, Solution, int], Labeling],
    problem: Problem,
    solution: Solution,
    n_clusters: int,
    count: int,
    pairs: Pairs,
) -> Labeling:
    """Whichever breaks the fewest pairs: `labeling`, or `labeler` on `count` turned vectors.

    Within the span of the eigenvectors, the turned ones minimise x'Lx + α (Σ_must − Σ_cannot) (x_i − x_j)².
    """
    fewest = pairs.broken(labeling.labels)
    if not fewest or not 1 < count < solution.vectors.shape[1]:
        return labeling
    vectors, eigenvalues = solution.vectors[:, 1:], solution.eigenvalues[1:]
    close, far = (vectors[ends[:, 0]] - vectors[ends[:, 1]] for ends in pairs)
    # Each kind is averaged on its own: most random pairs are cannot-links, which say the least.
    strain = close.T @ close / max(len(close), 1) - far.T @ far / max(len(far), 1)
    strain *= max(eigenvalues[-1], 1e-12) / (2 * np.mean(np.square(vectors)))
    for strength in _STRENGTHS:
        turn = np.eye(len(eigenvalues) + 1, count)
        turn[1:, 1:] = np.linalg.eigh(np.diag(eigenvalues) + strength * strain)[1][:, : count - 1]
        landmarks = None if solution.landmark_vectors is None else solution.landmark_vectors @ turn
        turned = replace(solution, vectors=solution.vectors @ turn, landmark_vectors=landmarks)
        labels = labeler(problem, turned, n_clusters).labels
        if (broken := pairs.broken(labels)) < fewest:
            labeling, fewest = Labeling(labels), broken
            progress.choice("The embedding was turned towards the constraints before labelling.")
        if not fewest:
            break
    return labeling
