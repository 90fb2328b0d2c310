"""Texts as features: a scikit-learn transformer, and the recipe that a model keeps."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eigencut._core import progress
from eigencut._core.device import on_device
from eigencut._core.errors import InputError, check_count
from eigencut._core.wording import option
from eigencut.data.dataset import Dataset, table_dataset
from eigencut.data.tables.columns import DEFAULT_TEXT_MODEL, ColumnOptions, find_id
from eigencut.data.tables.frames import as_pandas, raw_table
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.table import RawTable, find_columns
from eigencut.data.tables.values import as_text, is_number, listed
from eigencut.data.texts.coders import TFIDF, Distinct, Sentences, Words


class TextEncoder(TransformerMixin, BaseEstimator):
    """Turn texts into vectors whose distances suit clustering.

    Each distinct text is embedded once. The vectors are reduced to their leading axes, and have unit length.

    Parameters
    ----------
    model : str or path
        A sentence-transformers model, by name or folder, which needs the `text` extra. `fit` says so before
        it downloads one. "tfidf" counts words, and needs no extra and no download.
    n_components : int or "auto"
        How many axes to keep. "auto" keeps those that stand out, from 16 to 100. One more marks blank texts.
    device : str or torch.device, optional
        Where the sentence model runs, such as "cuda". By default on the estimator's device, or the CPU.

    Examples
    --------
    >>> from eigencut import SpectralClustering, TextEncoder
    >>> topics = "card was stolen", "bank transfer pending"
    >>> texts = [f"{topic}, case{number}" for topic in topics for number in range(60)]
    >>> model = SpectralClustering(2, encoder=TextEncoder("tfidf")).fit(texts)
    >>> print(model.predict(["my stolen card"])[0] == model.labels_[0])
    True
    """

    def __init__(
        self,
        model: str | PathLike[str] = DEFAULT_TEXT_MODEL,
        *,
        n_components: int | str = "auto",
        device: Any = None,
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the texts' axes, and return the encoder.

        Parameters
        ----------
        X : list, array, Series or one-column table of texts
        y : ignored
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Find the texts' axes, and return their vectors.

        Parameters
        ----------
        X, y
            As in `fit`.
        """
        dataset = encoded_texts(self, X)
        self._recipe = dataset.encoder
        return dataset.X

    def transform(self, X: Any) -> np.ndarray:
        """The vectors of new texts.

        Parameters
        ----------
        X : texts
        """
        check_is_fitted(self)
        assert self._recipe is not None
        with on_device(self.device):
            return new_texts(X, self._recipe)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_recipe")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def encoded_texts(encoder: TextEncoder, data: Any) -> Dataset:
    check_count("n_components", encoder.n_components, also=("auto",))
    if (frame := _as_frame(data)).shape[1] != 1:
        raise InputError(f"A TextEncoder takes one column. Pick it from {listed(map(repr, frame.columns))}.")
    table, n_axes = raw_table(frame), None if encoder.n_components == "auto" else int(encoder.n_components)
    with on_device(encoder.device):
        return text_dataset(table, ColumnOptions(embed="1", model=located(encoder.model)), n_axes)


def text_dataset(table: RawTable, options: ColumnOptions, n_axes: int | None = None) -> Dataset:
    """The column `options.embed` makes the features."""
    assert options.embed is not None
    names = list(table.frame.columns)
    if len(used := find_columns(options.embed, names, "embed")) != 1:
        raise InputError(f"{option('embed')} takes one column, not {listed(used)}.")
    if used[0] in (dropped := options.named("drop", names)):
        raise InputError(f"The column of texts cannot be given to {option('drop')} too.")
    id = find_id(table, options.id, {*used, *dropped, *options.named("aside", names, optional=True)})
    texts, model = Distinct.of(table.frame[used]), located(options.model)
    if len(texts.texts) < 2:
        raise InputError(f"Column {used[0]!r} needs at least two different texts that are not blank.")
    if all(is_number(as_text(text)) for text in texts.texts):
        raise InputError(f"Column {used[0]!r} holds numbers, not texts.")
    X, coder = (
        Words.fit_transform(texts, n_axes)
        if model == TFIDF
        else Sentences.fit_transform(texts, model, n_axes)
    )
    progress.choice(
        f"Embedded the {len(texts.texts):,} distinct texts of {used[0]!r} with {model}, "
        f"on {coder.width - 1} axes."
    )
    return table_dataset(X, Recipe.coded(table, options, used, coder, id), table)


def new_texts(data: Any, recipe: Recipe) -> np.ndarray:
    """A single column is the texts, whatever its name."""
    frame = _as_frame(data)
    return recipe(frame.set_axis([recipe.columns[0].name], axis=1) if frame.shape[1] == 1 else frame)


def takes_texts(recipe: Any) -> bool:
    return isinstance(getattr(recipe, "coder", None), Sentences | Words)


def located(model: Any) -> str:
    """A folder by its whole path, so that a saved model finds it from anywhere."""
    if not isinstance(model, str | PathLike) or not (name := fspath(model)):
        raise InputError(f'model must be a name, a folder or "tfidf", not {model!r}.')
    if name.lower() in (TFIDF, "tf-idf"):
        return TFIDF
    path = Path(name).expanduser()
    return str(path.resolve()) if isinstance(model, PathLike) or path.is_dir() else name


def _as_frame(data: Any) -> pd.DataFrame:
    if (frame := as_pandas(data)) is None:
        if isinstance(data, str | bytes | Mapping | set) or not isinstance(data, Iterable):
            raise InputError(f"Expected a list of texts, not one {type(data).__name__}.")
        cells = np.ravel(data) if isinstance(data, np.ndarray) and data.shape[1:] == (1,) else data
        frame = pd.Series(list(cells), dtype=object).to_frame(getattr(data, "name", None) or "text")
    if not len(frame):
        raise InputError("There are no texts.")
    if frame.shape[1] == 1:
        for cell in frame.iloc[:, 0].tolist():
            if isinstance(cell, bytes) or not pd.api.types.is_scalar(cell):
                raise InputError(f"Expected texts, and found one of type {type(cell).__name__}.")
    return frame.reset_index(drop=True)
