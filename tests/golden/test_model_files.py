"""Files of each format version open and predict as they did. `record_models.py` says where they came from."""

import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from eigencut import InputError, SpectralClustering, load
from eigencut.cluster.model_file import VERSION

FILES = sorted(Path(__file__).with_name("models").glob("*.npz"))
TAGS_OF_VERSION_1 = """
    Clustering Report Preparation Column Predictor Space Vote LinearRule EmbeddedRule NeighborExtension
    LinearExtension Follow AnchorExtension CellExtension ReconstructionRule KernelExtension TreeExtension
    DirectionExtension SubspaceRule
    Anchors Entropic Neighbors SpanningTrees Window KASP LELVM LLL LSC ONGR SSSC Auto Exact Nystrom
"""
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def recorded(path):
    return json.loads(path.with_suffix(".json").read_text())


def contents(path):
    """The header, with each array's type and values in place of its name."""
    with np.load(path) as archive:

        def inline(node):
            array = archive[node["array"]] if set(node) == {"array"} else None
            return node if array is None else [array.dtype.name, array.tolist()]

        return json.loads(archive["header"].tobytes(), object_hook=inline)


def assert_holds(new, old, where="header"):
    """Later releases may add fields, but not drop or alter any."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list) and old and isinstance(old[0], dict):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair, where)
    else:
        assert new == old, where


@each_file
def test_a_file_opens_whole(path):
    model, facts = load(path), recorded(path)
    settings = model.get_params(False) | {"landmarks": np.asarray(model.landmarks).tolist()}
    assert {name: repr(settings[name]) for name in facts["settings"]} == facts["settings"]
    assert model.labels_.tolist() == facts["labels"]
    assert list(model.embedding_.shape) == facts["embedding_shape"]
    if sums := facts.get("embedding_sums"):
        np.testing.assert_allclose(model.embedding_.sum(axis=1, dtype=float), sums, atol=1e-6)
    np.testing.assert_allclose(model.eigenvalues_, facts["eigenvalues"], 0, 0 if sums else 0.02)
    assert str(model.report_) == facts["report"]


@each_file
def test_a_file_predicts_as_it_did(path):
    model, facts = load(path), recorded(path)
    if "rows" not in facts:
        with pytest.raises(InputError, match="cannot place new rows"):
            model.predict(np.zeros((2, model.n_features_in_)))
        return
    new = (
        pd.DataFrame(facts["rows"], columns=facts["columns"]) if facts["columns"] else np.array(facts["rows"])
    )
    assert model.predict(new).tolist() == facts["predict"]
    np.testing.assert_allclose(model.predict_proba(new), facts["predict_proba"], atol=2e-3)
    if "levels" in facts:
        assert (model.levels_.T.tolist(), model.level_) == (facts["levels"], facts["level"])
        np.testing.assert_allclose(model.outlier_scores_, facts["outlier_scores"], atol=1e-4)
        for level, labels in enumerate(facts["predict_levels"]):
            assert model.predict(new, level=level).tolist() == labels
        np.testing.assert_allclose(model.score_samples(new), facts["score_samples"], rtol=2e-3)


@pytest.mark.parametrize("path", [x for x in FILES if "ids" in recorded(x)], ids=lambda path: path.stem)
def test_a_file_keeps_its_ids_names_and_confidence(path):
    model, facts = load(path), recorded(path)
    assert (model.cluster_ids_.tolist(), model.names_) == (facts["ids"], dict(facts["names"]))
    assert json.loads(model.changes_.to_json(orient="values")) == facts["changes"]
    np.testing.assert_allclose(model.confidence_, facts["confidence"], atol=1e-4)
    np.testing.assert_allclose(model.stability_, facts["stability"], atol=1e-4)


def test_a_file_finds_its_nodes_by_name():
    graph = nx.planted_partition_graph(3, 15, 0.6, 0.03, seed=0)
    turned = nx.empty_graph(list(graph)[::-1])
    turned.add_edges_from(graph.edges)
    model = load(FILES[0].with_name("v3-lasting-network.npz"))
    assert np.array_equal(SpectralClustering(3).fit(turned, previous=model).labels_[::-1], model.labels_)


@each_file
def test_a_file_is_written_again_under_the_same_tags_and_fields(path, tmp_path):
    load(path).save(tmp_path / "again.npz")
    old = contents(path)
    del old["version"], old["written_by"], old["parameters"]["n_jobs"], old["parameters"]["verbose"]
    assert_holds(contents(tmp_path / "again.npz"), old)


def test_the_files_cover_every_version_and_every_tag_of_the_first():
    headers = list(map(contents, FILES))
    assert {header["version"] for header in headers} == set(range(1, VERSION + 1))
    first = json.dumps([header for header in headers if header["version"] == 1])
    assert set(re.findall(r'"type": "(\w+)"', first)) == set(TAGS_OF_VERSION_1.split())
