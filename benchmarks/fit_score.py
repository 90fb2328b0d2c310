"""Fit the default's score again, and print its figures by grouped cross-validation.

Where supernodes are too coarse, and which candidate the evidence for groups is taken from, follow the weights
in use. So after a change to the measures or the families, run it twice. To try another measure, name it
in `weights.json`, with weights of 0.
"""

import json
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import generator, harness, suite
from benchmarks.score_problems import GROUPED, PLAIN, observe, problems
from eigencut.partition import score

FOLDS = 5
N_GROUPED, N_PLAIN, N_FRESH = 910, 1000, 600
#: A weight may only have the sign that its measure's meaning gives it. Those not named here are positive.
NEGATIVE = {"conductance", "crumbs", "missed_peak", "missed_gap"}
NEGATIVE |= {"kurtosis", "mixture_in_long_tails", "long_tails_of_unrelated_columns", "local_dimension"}
FREE = {"count", "isolation", "explained_variance", "bias", "dimension", "rows_in_many_dimensions"}
FIELD_WEIGHTS = {GROUPED: 3.0, "networks": 3.0, "signals": 0.6}  # Every other field counts as 1.
CLEAR = 0.25  # An index from which labels count as groups that the data shows.
# A candidate this far behind the best, in the index, is worth 1/e of it: on real sets, and on made-up ones.
REGRET = 0.1, 0.08
BLUNDER = 2.0  # Times the squared regret. Without it, a useless candidate costs no more than a poor one.
RIDGE = {"points": 1.2e-3, "graphs": 5e-3}  # On the weights. There are few real networks to fit on.
SMOOTHING = 5e-4  # On the differences between a measure's weights.


def bounds(name):
    return (None, None) if name in FREE else (None, 0) if name in NEGATIVE else (0, None)


def fit_choices(choices):
    """Weights under which a softmax over each problem's candidates is likeliest to draw a good one."""
    names, counts = list(choices[0].terms), Counter(x.problem.field for x in choices)
    values = np.vstack([np.hstack([v - v.mean(axis=0) for v in x.terms.values()]) for x in choices])
    width = values.shape[1] // len(names)
    units = np.repeat(values.reshape(len(values), len(names), width).sum(axis=2).std(axis=0), width)
    values, starts = values / units, np.cumsum([0, *(len(x.merits) for x in choices)])[:-1]
    owners = np.repeat(np.arange(len(choices)), [len(x.merits) for x in choices])
    worths = np.concatenate(
        [np.exp((x.merits - x.merits.max()) / REGRET[x.problem.path is None]) + 0.02 for x in choices]
    )
    regrets = BLUNDER * np.concatenate([np.square(x.merits.max() - x.merits) for x in choices])
    shares = np.array([FIELD_WEIGHTS.get(x.problem.field, 1) / counts[x.problem.field] for x in choices])
    shares /= shares.sum()

    def loss(weights):
        scores = values @ weights
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[owners])
        chances = odds / np.add.reduceat(odds, starts)[owners]
        drawn = np.add.reduceat(chances * worths, starts)
        table = weights.reshape(len(names), width)
        uneven = (table - table.mean(axis=1, keepdims=True)).ravel()
        lost = np.add.reduceat(chances * regrets, starts)
        slope = (shares[owners] * chances * (1 - worths / drawn[owners] + regrets - lost[owners])) @ values
        penalty = RIDGE[choices[0].kind.split()[0]] * weights + SMOOTHING * uneven
        return weights @ penalty + shares @ (lost - np.log(drawn)), slope + 2 * penalty

    limits = [bounds(name) for name in names for _ in range(width)]
    weights = minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", bounds=limits).x / units
    return dict(zip(names, weights.reshape(len(names), width).round(2).tolist(), strict=True))


def share_of_case(problem):
    if problem.path is None:
        return 1.2 if problem.field == PLAIN else 2
    return 0.7 if problem.version else 20


def fit_cases(cases, clear):
    """Logistic regression. To call real groups one cluster costs more than to part a cloud.

    Labels count as groups where the winner finds them, or the set is among those that are `clear` to a peer.
    """
    cases = [x for x in cases if x.problem.field == PLAIN or x.merit > CLEAR or x.problem[1:3] in clear]
    names, values = (
        list(cases[0].evidence),
        np.array([np.concatenate(list(x.evidence.values())) for x in cases]),
    )
    signs = np.array([-1 if x.problem.field == PLAIN else 1 for x in cases])
    shares = np.array([share_of_case(x.problem) for x in cases])
    units = np.sqrt(np.square(values).mean(axis=0))
    values = signs[:, None] * values / units

    def loss(weights):
        margins = values @ weights
        value = shares @ np.logaddexp(0, -margins) + 0.002 * weights @ weights
        return value, 0.004 * weights - (shares * expit(-margins)) @ values

    found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=list(map(bounds, names)))
    return {name: [weight] for name, weight in zip(names, (found.x / units).round(2).tolist(), strict=True)}


def fitted(choices, cases, clear):
    kinds = ("points", "points at k", "graphs", "graphs at k")
    weights = {kind: fit_choices([x for x in choices if x.kind == kind]) for kind in kinds}
    kinds = ("groups in points", "groups in graphs")
    return weights | {kind: fit_cases([x for x in cases if x.kind == kind], clear) for kind in kinds}


def folds_of(everything, seed=0):
    """Each group's fold. The fields are spread evenly over the folds."""
    rng, folds = np.random.default_rng(seed), {}
    for _, group in sorted(
        sorted({(x.field, x.group) for x in everything}), key=lambda x: (x[0], rng.random())
    ):
        folds.setdefault(group, len(folds) % FOLDS)
    return folds


def held_out(problem, weights, seeds):
    """Whole fits, as a user would run them, with weights that have seen nothing of this set's group."""
    with mock.patch.object(score, "weights", lambda: weights):
        X, y = suite.read.__wrapped__(problem.path)
        runs = [suite.fit(X, y, given, seed, n_jobs=1) for given in (1, 0) for seed in range(seeds)]
    return [{"field": problem.field, "name": problem.name, **run} for run in runs]


def is_one_cluster(number, weights):
    kind, X = generator.plain(number)
    with mock.patch.object(score, "weights", lambda: weights):
        return kind, suite.fit(X, np.zeros(X.shape[0], int), False, 0, n_jobs=1)["k"] == 1


def write(weights):
    kinds = (
        f'  "{kind}": {{\n'
        + ",\n".join(f'    "{name}": {json.dumps(x)}' for name, x in some.items())
        + "\n  }"
        for kind, some in weights.items()
    )
    Path(score.__file__).with_name("weights.json").write_text("{\n" + ",\n".join(kinds) + "\n}\n")


def cross_validate(everything, choices, cases, clear, given):
    folds = folds_of(everything)
    without = [
        fitted(*([x for x in some if folds[x.problem.group] != fold] for some in (choices, cases)), clear)
        for fold in range(FOLDS)
    ]
    sets = [x for x in everything if x.path and not x.version]
    runs = Parallel(-1)(delayed(held_out)(x, without[folds[x.group]], given.seeds) for x in sets)
    suite.table(pd.DataFrame([run for some in runs for run in some]), given.data, given.sets)


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--sets", action="store_true", help="also print every set")
    parser.add_argument("--write", action="store_true", help="replace the weights in the source")
    given = parser.parse_args()
    if given.data is None:
        parser.error("--data must name the folder of the six fields")
    everything = list(problems(given.data, N_GROUPED, N_PLAIN))
    observed = Parallel(-1)(map(delayed(observe), everything))
    choices, cases = ([x for pair in observed for x in pair[side]] for side in (0, 1))
    peers = pd.read_csv(given.data / "peers.csv")
    clear = {(name, 0) for name in peers.name[(peers.given == 0) & (peers.ari >= 100 * CLEAR)]}
    weights = fitted(choices, cases, clear)
    if given.write:
        write(weights)
    cross_validate(everything, choices, cases, clear, given)
    fresh = Parallel(-1)(delayed(is_one_cluster)(N_PLAIN + number, weights) for number in range(N_FRESH))
    shares = pd.DataFrame(fresh).groupby(0)[1].mean()
    rows = [*shares.items(), ("all", np.mean([one for _, one in fresh]))]
    harness.print_table(
        ["fresh inputs without groups", "one cluster"], [[kind, f"{x:.0%}"] for kind, x in rows]
    )
