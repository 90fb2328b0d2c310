import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command import command as cli  # noqa: F401
from sklearn.metrics import adjusted_rand_score as ari

from eigencut import EigencutWarning, InputError, SpectralClustering, TextEncoder, explain, load
from eigencut.data.texts import sentence_models

TRUTH = np.arange(240) % 3
ENGLISH = [
    "card stolen wallet thief blocked lost pocket police purse robbed",
    "transfer pending payment recipient wire delayed deposit sent iban arrive",
    "app crashes phone screen freezes update android login button install",
]
CHINESE = [
    "银行 贷款 利息 账户 存款 现金 支票",
    "足球 比赛 球员 教练 冠军 球迷 体育",
    "医院 医生 病人 手术 护士 药物 健康",
]


def texts(seed=0, topics=ENGLISH, space=" ", truth=TRUTH):
    rng = np.random.default_rng(seed)
    return [space.join(rng.choice(topics[topic].split(), 5, False)) for topic in truth]


def fitted(given, model="tfidf", k=3):
    return SpectralClustering(k, encoder=TextEncoder(model)).fit(given)


@pytest.mark.parametrize(("topics", "space"), [(ENGLISH, " "), (CHINESE, "")])
def test_texts_are_fitted_saved_predicted_and_added(topics, space, tmp_path):
    old, new = texts(0, topics, space), texts(1, topics, space)
    fitted(old, k="auto").save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert ari(TRUTH, model.labels_) == 1 and model.encoder.model == "tfidf"
    np.testing.assert_allclose(
        model.encoder_.transform(old), TextEncoder("tfidf").fit_transform(old), atol=1e-5
    )
    np.testing.assert_array_equal(model.predict(new), model.labels_)
    assert ari(np.r_[TRUTH, TRUTH], model.partial_fit(new).labels_) == 1
    assert explain(model, old + new).clusters["keywords"][model.labels_[0]][0][:2] in topics[0]


def test_any_container_of_texts():
    given = texts()
    model = fitted(pd.Series(given, name="subject"))
    forms = (
        tuple(given),
        np.array(given),
        np.array(given)[:, None],
        pl.Series(given),
        pd.DataFrame({"x": given}),
    )
    for form in (*forms, pd.Series(given, dtype="category"), pd.Series(given, dtype="string[pyarrow]")):
        np.testing.assert_array_equal(fitted(form).labels_, model.labels_)
        np.testing.assert_array_equal(model.predict(form), model.labels_)
    table = pd.DataFrame({"age": 1, "Subject": given})
    np.testing.assert_array_equal(model.predict(table), model.labels_)
    assert all(explain(model, table).clusters["keywords"].map(len))
    assert len(set(model.predict(["", None]))) == 1
    for bad, message in [
        ("a text", "list"),
        (table, "one column"),
        (np.eye(9), "texts"),
        ([""] * 9, "blank"),
    ]:
        with pytest.raises(InputError, match=message):
            fitted(bad)


def test_texts_at_the_command_line(cli):  # noqa: F811
    given = ["", " ", f"{ENGLISH[2]} " * 400, *texts()[3:]]
    pd.DataFrame({"subject": given, "secret": "x", "id": range(240)}).to_csv("tickets.csv", index=False)
    line = "cluster tickets.csv --embed subject --model tfidf --drop secret -k 3"
    shown, page = cli(f"{line} -o out.csv --save m.npz --report r.html"), Path("r.html").read_text("utf-8")
    labels = pd.read_csv("out.csv").cluster
    assert ari(TRUTH[2:], labels[2:]) == 1 and any(word in shown.out for word in ENGLISH[0].split())
    assert "2 blank texts" in page and "start of 1 text" in page
    assert "secret" not in page and b"secret" not in Path("m.npz").read_bytes()
    pd.DataFrame({"subject": texts(1)}).to_csv("new.csv", index=False)
    for line in ("predict m.npz", "update --report r.html m.npz", "cluster --previous m.npz"):
        cli(f"{line} new.csv -o new-out.csv")
        assert pd.read_csv("new-out.csv").cluster[2:].equals(labels[2:])
    assert "--embed" in cli.refusal("cluster tickets.csv --model tfidf")
    assert "no column" in cli.refusal("cluster tickets.csv --embed title --model tfidf")


@pytest.mark.parametrize(
    ("name", "header", "column"), [("a.csv", "Subject\n", "subject"), ("a.txt", "", "1")]
)
def test_a_text_on_each_line_keeps_its_commas(cli, name, header, column):  # noqa: F811
    Path(name).write_text(header + "\n".join(texts(space=", ")))
    cli(f"cluster {name} --embed {column} --model tfidf -o out.csv --save m.npz")
    cli(f"predict m.npz {name} -o again.csv")
    assert ari(TRUTH, pd.read_csv("out.csv").cluster) == ari(TRUTH, pd.read_csv("again.csv").cluster) == 1


@pytest.mark.parametrize(("header", "column"), [("", "1"), ("subject\n", "subject")])
def test_no_line_of_text_is_lost(cli, header, column):  # noqa: F811
    given = ["(no subject)", *texts()[1:]]
    given[5], given[20] = f'"{given[5]}', f'{given[20]} 5"'
    Path("old.txt").write_text(header + "\n".join(given))
    Path("new.txt").write_text("\n".join(texts(1, space=", ")))
    cli(f"cluster old.txt --embed {column} --model tfidf -k 3 -o out.csv --save m.npz")
    cli("predict m.npz new.txt -o again.csv")
    for labels in (pd.read_csv("out.csv").cluster, pd.read_csv("again.csv").cluster):
        assert len(labels) == 240 and ari(TRUTH[1:], labels[1:]) == 1


class Counting:
    """A sentence model that counts the words of each topic, and a hub that has to be asked for it."""

    max_seq_length = 42

    def __init__(self):
        self.read, self.downloads, self.is_here, self.words = [], 0, False, " ".join(ENGLISH).split()

    def load(self, name, is_local):
        self.downloads += not is_local
        self.is_here |= not is_local
        if not self.is_here:
            raise OSError("Not in the cache.")
        return self

    def tokenizer(self, text, **options):
        return {"input_ids": text.split()}

    def encode(self, given, **options):
        self.read += given
        counts = np.array([[text.split()[:40].count(word) for word in self.words] for text in given]) + 0.01
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(sentence_models, "_load", (model := Counting()).load)
    sentence_models.opened.cache_clear()
    yield model
    sentence_models.opened.cache_clear()


def test_texts_that_the_model_cannot_tell_apart_are_refused(hub):
    hub.is_here = True
    with pytest.raises(InputError, match="as the same"):
        fitted(["card stolen", "stolen card"] * 9, "some/name")


def test_only_a_name_that_the_user_gives_is_downloaded(hub, tmp_path):
    given = texts() * 2
    with pytest.warns(EigencutWarning, match="Downloading the model some/name"):
        fitted(given, "some/name").save(tmp_path / "model.npz")
    assert len(hub.read) == len(set(given)) + 1  # With the text by which the model is known again.
    hub.is_here = False
    sentence_models.opened.cache_clear()
    with pytest.raises(InputError, match="not on this machine"):
        load(tmp_path / "model.npz").predict(given)
    assert hub.downloads == 1
    with pytest.warns(EigencutWarning, match="Downloading"):
        model = load(tmp_path / "model.npz", text_model="some/name")
    np.testing.assert_array_equal(model.predict(given), model.labels_)
    hub.words = hub.words[1:]
    with pytest.raises(InputError, match="not the one"):
        model.predict(given)


def test_a_long_text_is_read_past_the_models_limit(hub):
    hub.is_here = True
    model = fitted([*texts(), " ".join([ENGLISH[0]] * 4 + [ENGLISH[1]] * 16)], "some/name")
    assert model.labels_[-1] == model.labels_[1] and "1 text in up to eight pieces" in str(model.report_)


@pytest.mark.skipif(
    not os.environ.get("EIGENCUT_TEST_MODELS"),
    reason="Downloads a sentence model. Run `make test-torch`.",
)
@pytest.mark.filterwarnings("ignore:Downloading the model")
def test_the_real_model_joins_texts_that_share_no_word(tmp_path):
    model = SpectralClustering("auto", encoder=TextEncoder()).fit([*texts(), f"{ENGLISH[0]} " * 60])
    assert ari([*TRUTH, 0], model.labels_) > 0.95 and "1 text in up to eight pieces" in str(model.report_)
    sentence_models.opened(model.encoder.model).save(str(tmp_path / "moved"))
    model.save(tmp_path / "model.npz")
    new = "A burglar took my handbag", "My remittance is late", "The iPhone software hangs"
    for folder in (None, tmp_path / "moved"):
        np.testing.assert_array_equal(
            load(tmp_path / "model.npz", text_model=folder).predict(new), model.labels_[:3]
        )
    with pytest.raises(InputError, match="no folder"):
        fitted(new, tmp_path / "nowhere", 2)
