import numpy as np
import pandas as pd
import pytest
from command import command as cli  # noqa: F401
from people import people
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import SpectralClustering, load

TABLE, GROUPS = people()
POINTS, QUARTERS = make_blobs(160, centers=[(0, 0), (0, 9), (60, 0), (60, 9)], random_state=0)


def write_points(points):
    pd.DataFrame(points, columns=["x (m)", "y (m)"]).to_csv("points.csv", index=False)


def test_levels_follow_the_cluster_and_are_predicted(cli):
    write_points(POINTS)
    cli("cluster points.csv -k 4 --levels -o labels.csv --save m.npz")
    labels = pd.read_csv("labels.csv")
    assert labels.columns[:3].tolist() == ["cluster", "level_0", "level_1"]
    assert ari(QUARTERS // 2, labels.level_0) == ari(QUARTERS, labels.cluster) == 1
    assert np.array_equal(labels.iloc[:, 1:], load("m.npz").levels_)
    cli("predict m.npz points.csv --levels -o new.csv")
    new = pd.read_csv("new.csv")
    assert new.columns.equals(labels.columns)
    assert new[["cluster", "level_0"]].equals(labels[["cluster", "level_0"]])


def test_outliers_get_no_cluster_and_a_score(cli):
    write_points(np.r_[POINTS, [(30, 40), (30, -35)]])
    facts = cli.facts("cluster points.csv -k 4 --outliers auto --save m.npz")
    assert facts["labels"][-2:] == [-1, -1]
    assert sorted(np.argsort(facts["outlier_score"])[-2:]) == [160, 161]
    assert cli.facts("cluster points.csv -k 4 --outliers 5%")["labels"].count(-1) in (8, 9)
    write_points([(0, 0), (200, 200)])
    assert [label < 0 for label in cli.facts("predict m.npz points.csv")["labels"]] == [False, True]
    assert "up to a half" in cli.refusal("cluster points.csv --outliers 5")


def test_no_cluster_is_below_the_least_size(cli):
    write_points(np.r_[POINTS, POINTS[:12] / 99 + 200])
    assert min(cli.facts("cluster points.csv -k 5")["cluster_sizes"]) == 12
    assert min(cli.facts("cluster points.csv -k 5 --min-size 15")["cluster_sizes"]) >= 15
    assert "too few" in cli.refusal("cluster points.csv -k 3 --min-size 99")


def test_the_text_names_the_clusters_and_does_not_make_them(cli, tmp_path):
    topics = np.array(["late parcel", "broken screen", "refund please"])
    TABLE.assign(subject=topics[GROUPS]).to_csv("people.csv", index=False)
    assert "subject" in cli.facts("cluster people.csv -k 3")["used"]
    assert "subject" in cli.facts("cluster people.csv -k 3 --text Subject")["left_out"]
    assert "parcel" in cli("cluster people.csv -k 3 --text subject -o labels.csv").out
    assert "--text: there is no column 'title'" in cli.refusal("cluster people.csv --text title -o new.csv")
    np.save("points.npy", POINTS)
    assert "no named columns" in cli.refusal("cluster points.npy --text title -o new.csv")
    assert not (tmp_path / "new.csv").exists()


def test_logarithms_are_taken_as_asked(cli):
    sizes = np.exp(np.random.default_rng(0).normal(3 * GROUPS[:, None], 0.4, (90, 2)))
    pd.DataFrame(sizes, columns=["spend", "refunds"]).assign(city=TABLE.city).to_csv("a.csv", index=False)
    for options, logged in [("--log spend,refunds", 2), ("--log spend", 1), ("--no-log", 0)]:
        cli(f"cluster a.csv -k 3 {options} --save m.npz")
        assert load("m.npz").encoder_.summary_.treatment.str.contains("logarithm").sum() == logged
    assert ari(GROUPS, cli.facts("cluster a.csv -k 3 --log spend,refunds --drop city")["labels"]) == 1
    assert "'city' is not one" in cli.refusal("cluster a.csv --log city")


@pytest.mark.parametrize("k", [5, "auto"])
def test_python_gives_the_labels_of_the_command_line(cli, k):
    table = TABLE.assign(balance=TABLE.balance.mask(TABLE.index % 9 == 0), member=TABLE.index % 2 == 0)
    table.to_csv("people.csv", index=False)
    assert (
        cli.facts(f"cluster people.csv -k {k}")["labels"] == SpectralClustering(k).fit_predict(table).tolist()
    )


def test_a_model_of_several_files_is_saved_and_predicts(cli):
    TABLE[["id", "age", "city"]].to_csv("a.csv", index=False)
    TABLE[["id", "income", "balance"]][::-1].to_csv("b.csv", index=False)
    labels = cli.facts("cluster a.csv b.csv -k 3 --save m.npz")["labels"]
    assert cli.facts("predict m.npz a.csv b.csv")["labels"] == labels
    assert load("m.npz").predict([TABLE, TABLE]).tolist() == labels
    assert "fitted on 2" in cli.refusal("predict m.npz a.csv")


def test_the_json_has_a_residual_for_each_eigenvalue(cli):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(60, 3)))
    facts = cli.facts("cluster rows.npy -k 2 --method exact")
    assert len(facts["report"]["residuals"]) == len(facts["eigenvalues"]) == 2
    assert cli.facts("cluster rows.npy -k 2")["eigenvalues"] == []


def test_a_range_of_k(cli):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(150, 3)) + 12 * np.eye(3)[np.arange(150) % 3])
    facts = cli.facts("cluster rows.npy -k 2-6")
    assert facts["n_clusters"] == facts["alternatives"][0]["n_clusters"] == 3
    for wrong in ("6-2", "0-3", "2-", "2-3-4"):
        assert "a range such as 4-8" in cli.refusal(f"cluster rows.npy -k {wrong}")
