"""The command line's preparation of a table's columns, as a scikit-learn transformer."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from eigencut._core.errors import InputError, check_choice
from eigencut.data.tables.baskets import basket_columns
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.dropped import hidden, stand_in
from eigencut.data.tables.frames import as_pandas, raw_table
from eigencut.data.tables.recipe import Recipe, with_lists_spread
from eigencut.data.tables.table import RawTable, find_columns

Names = str | Sequence[str] | None


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, categories and dates into features whose distances suit clustering.

    It leaves out ids and free text, fills gaps, takes the logarithm of long-tailed amounts, scales mixed
    units, and weighs each category by its agreement with the other columns. The command line does the same.

    Parameters
    ----------
    id : str, optional
        The column that names the rows. By default it is found.
    columns : str or list of str, optional
        Use only these. Here and below, a name may be in any letter case, or a pattern with *.
    keep : str or list of str, optional
        Use these too, at full weight.
    drop : str or list of str, optional
        Leave these out, of the features and of what `explain` shows.
    categories : str or list of str, optional
        Use these as categories, at full weight.
    log : "auto", False, str or list of str
        The columns to take the logarithm of. "auto" means the amounts and counts with long tails.
    scale : bool, optional
        Whether to give all measurements the same spread. By default, if their units differ.
    fill : "auto", "median", "mean", "zero" or "refuse"
        What a missing number becomes. "auto" draws it, and a missing category too, from similar rows.
    missing : value or list, optional
        More ways in which the table says "missing", such as -999.
    decimal : "." or ",", optional
        For numbers held as text, where "1,234" could be read either way.
    day_first : bool, optional
        For dates held as text, where "01/02/2024" could be read either way.

    Attributes
    ----------
    summary_ : DataFrame
        A row for each column: whether it is `used`, its `treatment`, and the `reason`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import pandas as pd
    >>> from eigencut import TableEncoder
    >>> table = pd.DataFrame({"id": list("abcd"), "age": [21, 25, None, 64], "plan": ["free", "team"] * 2})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'plan_free', 'plan_team']
    >>> encoder.summary_["used"].tolist(), encoder.transform(table).shape
    ([False, True, True], (4, 3))
    """

    def __init__(
        self,
        *,
        id: str | None = None,
        columns: Names = None,
        keep: Names = None,
        drop: Names = None,
        categories: Names = None,
        log: Names | bool = "auto",
        scale: bool | None = None,
        fill: str = "auto",
        missing: Any = None,
        decimal: str | None = ".",
        day_first: bool | None = None,
    ) -> None:
        self.id = id
        self.columns = columns
        self.keep = keep
        self.drop = drop
        self.categories = categories
        self.log = log
        self.scale = scale
        self.fill = fill
        self.missing = missing
        self.decimal = decimal
        self.day_first = day_first

    def fit(self, X: Any, y: Any = None) -> Self:
        """Judge the columns, and return the encoder.

        Parameters
        ----------
        X : pandas or polars DataFrame, or 2-D array
        y : ignored
        """
        encoded(self, X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Judge the columns, and return the table's features.

        Parameters
        ----------
        X, y
            As in `fit`.
        """
        return encoded(self, X)[0]

    def transform(self, X: Any) -> np.ndarray:
        """The features of new rows.

        Parameters
        ----------
        X : table
            A DataFrame is matched by its columns' names, and an array by position.
        """
        check_is_fitted(self)
        is_array = isinstance(X, np.ndarray) and X.ndim == 2
        if is_array and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but TableEncoder is expecting {self.n_features_in_} "
                "features as input."
            )
        return self._recipe(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The name of each feature: its column's, or `column_value` for a category.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns of an array. For a DataFrame they must be its own.
        """
        check_is_fitted(self)
        names: dict[str, str] = {}
        if input_features is not None:
            given = list(map(str, input_features))
            if len(given) != self.n_features_in_:
                raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
            if given != list(getattr(self, "feature_names_in_", given)):
                raise InputError("input_features is not equal to feature_names_in_.")
            names = {} if self._recipe.has_header else dict(zip(self._recipe.names, given, strict=False))
        return np.array(self._recipe.feature_names(names), object)

    @property
    def summary_(self) -> pd.DataFrame:
        """What was done to each column, and why."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", ())
        return self._recipe.summary_.rename({stand_in(name): name for name in names})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_recipe")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        return tags

    def _adopt(self, recipe: Recipe, names: Sequence[Any]) -> Self:
        """Become the fitted encoder of a table whose columns had these labels."""
        self._recipe, self.n_features_in_ = recipe, len(names)
        self.__dict__.pop("feature_names_in_", None)
        if recipe.has_header and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        return self


def encoded(
    encoder: TableEncoder, data: Any, metric: str | None = None
) -> tuple[np.ndarray, Recipe, RawTable]:
    """Fit the encoder, and return the features, their recipe, and the table as it was read."""
    check_choice("decimal", encoder.decimal, (".", ",", None))
    for name in ("scale", "day_first"):
        if (value := getattr(encoder, name)) not in (None, True, False):
            raise InputError(f"{name} must be True, False or None, not {value!r}.")
    is_auto = encoder.log is True or (isinstance(encoder.log, str) and encoder.log == "auto")
    options = ColumnOptions(
        id=None if encoder.id is None else str(encoder.id),
        columns=_words(encoder.columns),
        keep=_words(encoder.keep),
        drop=_words(encoder.drop),
        categories=_words(encoder.categories),
        log=None if is_auto else _words(encoder.log),
        missing=_words(encoder.missing),
        scale=None if encoder.scale is None else bool(encoder.scale),
        fill=encoder.fill,
        metric=metric,
    )
    frame = as_pandas(data)
    table = raw_table(data if frame is None else frame, encoder.decimal, encoder.day_first)
    if (shape := table.frame.shape)[0] < 2 or not shape[1]:
        raise InputError(
            f"The table has {shape[0]} sample(s) and {shape[1]} feature(s) (shape={shape}) while a minimum "
            "of 2 is required for rows, and of 1 for columns."
        )
    if metric == "jaccard" and (pair := basket_columns(table, options)):
        raise InputError(
            "The table has an order and an item on each line. For a row for each order, pass "
            f"pandas.crosstab(table[{pair[0]!r}], table[{pair[1]!r}])."
        )
    spread = with_lists_spread(table, options)
    X, recipe = Recipe.fit_transform(spread, options)
    encoder._adopt(recipe, list(table.frame.columns if frame is None else frame.columns))
    return X, recipe, spread


def without_names(encoder: TableEncoder, dropped: Collection[str], names: list[str] | None) -> TableEncoder:
    """A copy for the model file. It means the same of these columns, but names none that was `dropped`."""

    def rewritten(word: str, setting: str) -> list[str]:
        meant = find_columns(word, names, setting, optional=True) if names else word.split(",")
        shown = [hidden(name, dropped) for name in meant]
        return [word] if shown == meant else shown

    copy = clone(encoder)
    for setting in ("columns", "keep", "drop", "categories", "log"):
        words = list(_words(getattr(encoder, setting)))
        if (shown := [new for word in words for new in rewritten(word, setting)]) != words:
            setattr(copy, setting, shown)
    return copy


def _words(given: Any) -> tuple[str, ...]:
    if given is None or given is False:
        return ()
    return tuple(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))
