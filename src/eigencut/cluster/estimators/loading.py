"""From a model file back to the estimator that saved it."""

from os import PathLike
from pathlib import Path

from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.cluster.estimators.multiview import MultiViewSpectralClustering
from eigencut.cluster.model_file import read_model


def load(path: str | PathLike[str]) -> SpectralClustering | MultiViewSpectralClustering:
    """Read a model that `save` wrote. It predicts as before, and loading runs no code from the file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    SpectralClustering or MultiViewSpectralClustering
        Fitted, but without its graph, so it cannot `recut`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import make_blobs
    >>> from eigencut import SpectralClustering, load, metrics
    >>> X, y = make_blobs(200, centers=[[0, 0], [20, 20]], random_state=0)
    >>> with TemporaryDirectory() as folder:
    ...     SpectralClustering(2).fit(X).save(f"{folder}/model.npz")
    ...     model = load(f"{folder}/model.npz")
    >>> metrics.accuracy(y, model.predict(X))
    1.0
    """
    saved = read_model(Path(path), SpectralClustering().get_params(False))
    model = SpectralClustering() if saved.views is None else MultiViewSpectralClustering()
    # The last two suited the machine and the run that made the file.
    for name in model.get_params(False).keys() & saved.parameters.keys() - {"n_jobs", "verbose"}:
        setattr(model, name, saved.parameters[name])
    if isinstance(model, MultiViewSpectralClustering):
        assert saved.views is not None
        model._views, model.weights_ = saved.views, saved.views.weights.copy()
    else:
        model._set_columns(len(saved.feature_names or ()) or saved.n_features, saved.feature_names)
        model._encoder, model._cells = saved.encoder, saved.cells
    return model._adopt(saved.clustering)
