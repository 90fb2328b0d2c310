"""What makes an estimator one of scikit-learn's."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from eigencut.cluster.estimators.base import SpectralEstimator
from eigencut.cluster.plan import PRECOMPUTED


class Conventions(BaseEstimator, SpectralEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = any(
            isinstance(given, str) and given in PRECOMPUTED for given in (self.affinity, self.metric)
        )
        return tags

    def _parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn, but nothing is set if a name is unknown.

        Parameters
        ----------
        **params
            The new settings, by name.
        """
        with self._all_or_nothing():
            return super().set_params(**params)
