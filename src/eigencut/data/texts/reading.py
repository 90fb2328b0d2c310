"""A column of texts as features, and the recipe that a model keeps."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import option
from eigencut.data.dataset import Dataset, table_dataset
from eigencut.data.tables.columns import ColumnOptions, find_id
from eigencut.data.tables.frames import as_pandas
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.table import RawTable, find_columns
from eigencut.data.tables.values import as_text, is_number, listed
from eigencut.data.texts.coders import TFIDF, Distinct, Sentences, Words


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
    frame = as_frame(data)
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


def as_frame(data: Any) -> pd.DataFrame:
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
