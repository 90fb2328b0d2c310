"""From a model file back to the estimator that saved it."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from eigencut._core.errors import InputError
from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.cluster.estimators.multiview import MultiViewSpectralClustering
from eigencut.cluster.model_file import read_model
from eigencut.data.texts.coders import Sentences
from eigencut.data.texts.reading import located
from eigencut.data.texts.sentence_models import fetch


def load(
    path: str | PathLike[str], *, text_model: str | PathLike[str] | None = None
) -> SpectralClustering | MultiViewSpectralClustering:
    """Read a model that `save` wrote. It predicts as before, and loading runs no code from the file.

    Parameters
    ----------
    path : str or path
    text_model : str or path, optional
        For a model of texts whose sentence model is not on this machine: that model's name, to download it,
        or its folder. Without it, nothing is ever downloaded.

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
    if text_model is not None:
        if saved.encoder is None or not isinstance(coder := saved.encoder.coder, Sentences):
            raise InputError(f"{path} was not fitted with a sentence model, so it takes none.")
        fetch(name := located(text_model))
        saved = saved._replace(encoder=replace(saved.encoder, coder=replace(coder, model=name)))
    model = SpectralClustering() if saved.views is None else MultiViewSpectralClustering()
    # The last three suited the machine and the run that made the file.
    for name in model.get_params(False).keys() & saved.parameters.keys() - {"n_jobs", "device", "verbose"}:
        setattr(model, name, saved.parameters[name])
    if isinstance(model, MultiViewSpectralClustering):
        assert saved.views is not None
        model._views, model.weights_ = saved.views, saved.views.weights.copy()
    else:
        model._set_columns(len(saved.feature_names or ()) or saved.n_features, saved.feature_names)
        model._encoder, model._cells = saved.encoder, saved.cells
    return model._adopt(saved.clustering)
