import numpy as np
import pandas as pd

from eigencut.data.dataset import Dataset
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.table import RawTable
from eigencut.explanation.profiles import profile_clusters


def test_traits_are_in_the_file_s_units_and_noise_is_not_one():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 200)
    frame = pd.DataFrame(
        {
            "time": 1.7e9 + 1000 * labels + rng.normal(size=600).round(),
            "noise": rng.normal(size=600),
            "plan": np.array(["Basic", "Basic", "Pro"])[labels],
            "coin": rng.choice(["heads", "tails"], 600),
        }
    )
    X, encoder = Recipe.fit_transform(RawTable(frame), ColumnOptions())
    profiles = profile_clusters([Dataset(X, None, encoder, frame)], labels, 3)
    assert [sorted(map(str, profile.traits)) for profile in profiles[1:]] == [
        ["plan is Basic (100% against 67%)", "time in the middle (1,700,001,000 against 1,700,001,000)"],
        ["plan is Pro (100% against 33%)", "time higher (1,700,002,000 against 1,700,001,000)"],
    ]
    members = X[labels == 0]
    assert profiles[0].typical == np.argsort(((members - members.mean(axis=0)) ** 2).sum(axis=1))[:5].tolist()
