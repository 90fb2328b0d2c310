"""Texts as features: a scikit-learn transformer."""

from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eigencut._core.device import on_device
from eigencut._core.errors import InputError, check_count
from eigencut.data.dataset import Dataset
from eigencut.data.tables.columns import DEFAULT_TEXT_MODEL, ColumnOptions
from eigencut.data.tables.frames import raw_table
from eigencut.data.tables.values import listed
from eigencut.data.texts.reading import as_frame, located, new_texts, text_dataset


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
    if (frame := as_frame(data)).shape[1] != 1:
        raise InputError(f"A TextEncoder takes one column. Pick it from {listed(map(repr, frame.columns))}.")
    table, n_axes = raw_table(frame), None if encoder.n_components == "auto" else int(encoder.n_components)
    with on_device(encoder.device):
        return text_dataset(table, ColumnOptions(embed="1", model=located(encoder.model)), n_axes)
