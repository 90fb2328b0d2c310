from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from command import command as cli  # noqa: F401
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import InputError, SpectralClustering, explain, load

TRUTH = np.repeat(np.arange(4), 80)
NAMES = np.array([f"{number:04}" for number in np.random.default_rng(0).permutation(320)], object)


def links(groups, within, between, seed=0):
    chances = np.where(groups[:, None] == groups, within, between)
    upper = np.triu(np.random.default_rng(seed).random(chances.shape) < chances, 1)
    return sp.csr_array((upper | upper.T) * 1.0)


def noisy(means):
    return means + np.random.default_rng(1).normal(size=means.shape)


# The links tell 0 and 1 from 2 and 3, and the attributes tell 0 and 2 from 1 and 3.
HALVES, CROSSING = links(TRUTH // 2, 0.08, 0.004), noisy(np.outer(TRUTH % 2, [5, 5]))
CASES = {
    "each tells half": (HALVES, CROSSING),
    "the attributes are noise": (links(TRUTH, 0.15, 0.01), noisy(np.zeros((320, 3)))),
    "the links are noise": (links(TRUTH, 0.03, 0.03), noisy(5 * np.eye(20)[TRUTH])),
    "the attributes are finer": (HALVES, noisy(6 * np.eye(4)[TRUTH])),
    "the links are finer": (links(TRUTH, 0.15, 0.01), noisy(np.outer(TRUTH // 2, [5, 5]))),
}


@pytest.mark.parametrize("k", [4, "auto"])
@pytest.mark.parametrize("case", CASES)
def test_links_and_attributes_together(case, k):
    graph, attributes = CASES[case]
    assert ari(TRUTH, SpectralClustering(k).fit_predict(graph, node_features=attributes)) > 0.93


def test_two_weak_sources_beat_either_alone():
    graph, attributes = links(TRUTH, 0.06, 0.014), noisy(1.6 * np.eye(8)[TRUTH])
    alone = SpectralClustering(4, affinity="precomputed").fit(graph), SpectralClustering(4).fit(attributes)
    both = SpectralClustering(4).fit_predict(graph, node_features=attributes)
    assert ari(TRUTH, both) > 0.1 + max(ari(TRUTH, model.labels_) for model in alone)


@pytest.mark.parametrize("names", [NAMES, NAMES.astype(int)], ids=["text", "numbers"])
def test_a_frame_is_matched_by_name(names, tmp_path):
    graph = nx.from_scipy_sparse_array(HALVES)
    graph = nx.relabel_nodes(graph, dict(enumerate(names.tolist())))
    frame = pd.DataFrame(CROSSING, names, ["wing", "beak"]).sort_index()
    wanted = SpectralClustering(4).fit_predict(graph, node_features=CROSSING)
    for given in (frame, frame.iloc[::-1].rename_axis("bird").reset_index()):
        model = SpectralClustering(4).fit(graph, node_features=given)
        np.testing.assert_array_equal(model.labels_, wanted)
    model.save(tmp_path / "model.npz")
    assert explain(load(tmp_path / "model.npz"), graph).links.to_numpy().any()
    assert ari(TRUTH, SpectralClustering(4).fit_predict(graph, node_features=frame[5:])) > 0.9
    for given, message in [
        (CROSSING[1:], "319 rows"),
        (pd.concat([frame, frame[:1]]), "more than one row"),
        (frame.rename(index="x{}".format), "must name them"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(graph, node_features=given)


def test_a_table_of_nodes_at_the_command_line(cli):  # noqa: F811
    ends = np.argwhere(np.triu(HALVES.toarray())[:, :-3])
    pd.DataFrame(NAMES[ends], columns=["source", "target"]).to_csv("edges.csv", index=False)
    nodes = pd.DataFrame({"wing": CROSSING[:, 0], "ring": NAMES, "beak": CROSSING[:, 1], "secret": TRUTH})
    nodes[2:].sample(frac=1, random_state=0).to_csv("nodes.csv", index=False)
    shown = cli("cluster edges.csv --nodes nodes.csv --drop secret -k 4 -o out.csv --report r.html")
    assert ari(TRUTH, pd.read_csv("out.csv", dtype=str).set_index("node").cluster[NAMES]) > 0.9
    assert "3 nodes that only nodes.csv has" in shown.err and "wing" in shown.out
    assert "secret" not in shown.out + shown.err + Path("r.html").read_text("utf-8")
    nodes.drop(columns="ring").to_csv("nodes.csv", index=False)
    assert "must name them" in cli.refusal("cluster edges.csv --nodes nodes.csv")


@pytest.mark.parametrize("k", [4, "auto"])
@pytest.mark.parametrize(
    "friends", [links(TRUTH, 0.05, 0.05), HALVES, links(TRUTH, 0.1, 0.0)], ids=["noise", "halves", "clean"]
)
def test_negative_weights_push_apart(friends, k):
    signed = friends - links(TRUTH, 0, 0.15, seed=2)
    assert ari(TRUTH, SpectralClustering(k, affinity="precomputed").fit_predict(signed)) > 0.9


def test_a_few_foes_leave_the_communities_as_they_are():
    friends, model = links(TRUTH, 0.12, 0.01), SpectralClustering("auto", affinity="precomputed")
    assert ari(model.fit_predict(friends), model.fit_predict(friends - links(TRUTH, 0, 2e-4, seed=2))) > 0.98
