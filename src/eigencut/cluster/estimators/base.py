"""What the estimators share: scikit-learn's conventions on the way in."""

from dataclasses import fields
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from eigencut._core.errors import InputError
from eigencut.cluster.plan import PRECOMPUTED, Settings
from eigencut.data.checks import Table
from eigencut.data.sources import header, open_table


class SpectralEstimator(BaseEstimator):
    affinity: Any
    #: Turns a raw table into the numbers that were fitted. Set on models made at the command line.
    _preparation: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.affinity, str) and self.affinity in PRECOMPUTED
        return tags

    def _settings(self, **overrides: Any) -> Settings:
        given = self.get_params(deep=False) | overrides
        return Settings(
            **{field.name: given[field.name] for field in fields(Settings) if field.name in given}
        )

    def _fitted_table(self, data: Any) -> Table:
        table = open_table(data)
        validate_data(self, header(data, table), skip_check_array=True)
        self.__dict__.pop("_preparation", None)
        return table

    def _new_table(self, data: Any) -> Table:
        check_is_fitted(self)
        try:
            if self._preparation is None and hasattr(data, "columns"):
                # A wrong name explains more than the wrong value under it.
                validate_data(self, header(data), skip_check_array=True, reset=False)
                return open_table(data)
            table = open_table(data, self._preparation)
            validate_data(self, header(table), skip_check_array=True, reset=False)
            return table
        except ValueError as error:
            raise InputError(str(error)) from None


def no_new_rows() -> InputError:
    return InputError("This model was fitted on a precomputed graph or a grid, so it cannot place new rows.")
