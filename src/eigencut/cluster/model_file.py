"""The model file: one .npz of plain arrays, and a JSON header that says how they fit together.

The header is a tree. An object is {"type": its class's name, "fields": {...}}, an array is {"array": its
name in the archive}, and the rest is plain JSON. Only the classes listed here are ever built.
"""

import json
import os
import types
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from eigencut import __version__, graphs, solvers
from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError
from eigencut._core.npz import open_npz
from eigencut._core.report import Report
from eigencut.cluster.estimators.clustering import SpectralClustering
from eigencut.cluster.model_checks import CHECKED_TYPES, check_clustering, require
from eigencut.cluster.pipeline import Clustering
from eigencut.data.tables.preparation import Column, Preparation

FORMAT = "eigencut model"
VERSION = 1

_FITTED = {kind.__name__: kind for kind in (Clustering, Report, Preparation, Column, *CHECKED_TYPES)}
_SETTINGS = {
    name: kind
    for module in (graphs, solvers)
    for name in module.__all__
    if isinstance(kind := getattr(module, name), type) and is_dataclass(kind)
}


def save_model(model: SpectralClustering, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, np.ndarray] = {}
    names = getattr(model, "feature_names_in_", None)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "parameters": {
            name: _encode_setting(value, arrays) for name, value in model.get_params(False).items()
        },
        "n_features": int(model.n_features_in_),
        "feature_names": None if names is None else [str(name) for name in names],
        "preparation": _encode(model._preparation, arrays, _FITTED),
        "clustering": _encode(model._clustering, arrays, _FITTED),
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def load(path: str | os.PathLike[str]) -> SpectralClustering:
    """Read a model that `save` wrote. It predicts as before, and loading runs no code from the file."""
    path = Path(path)
    try:
        with open_npz(path) as archive:
            if "header" not in archive.files:
                raise InputError(f"{path} is not an eigencut model: it holds other arrays, and no header.")
            header = json.loads(archive["header"].tobytes())
            _check_version(header, path)
            return _build(header, archive)
    except (InputError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # Damage shows as any error at all, in zipfile, NumPy or the checks.
        cause = (
            "it is not a whole .npz file"
            if isinstance(error, zipfile.BadZipFile) and "CRC" not in str(error)
            else error
        )
        cause = f"{error} is missing" if isinstance(error, KeyError) else cause
        raise InputError(f"{path} is damaged, or is not an eigencut model ({cause}).") from error


def _check_version(header: Any, path: Path) -> None:
    require(header["format"] == FORMAT and type(header["version"]) is int and header["version"] > 0, "header")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} was written by a newer eigencut, in format version {header['version']}. This one reads "
            f"up to version {VERSION}: upgrade eigencut."
        )


def _build(header: dict[str, Any], archive: Any) -> SpectralClustering:
    clustering = _decode(header["clustering"], archive, _FITTED, Clustering)
    preparation = _decode(header["preparation"], archive, _FITTED, Preparation | None)
    n_features, names = header["n_features"], header["feature_names"]
    check_clustering(clustering, n_features, preparation)
    require(names is None or len(names) == n_features, "column names")
    model = SpectralClustering()
    known = model.get_params(False)
    for name, value in header["parameters"].items():
        if name in known:
            setattr(model, name, _decode(value, archive, _SETTINGS, Any))
    model.n_jobs, model.verbose = None, False  # They suited the machine and the run that made the file.
    model.n_features_in_, model._preparation = n_features, preparation
    if names is not None:
        model.feature_names_in_ = np.array(names, object)
    return model._adopt(clustering)


def _encode_setting(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A function or a random generator cannot be stored. Predicting needs neither, so it is only named."""
    try:
        return _encode(value, arrays, _SETTINGS)
    except InputError:
        return f"<{getattr(value, '__name__', type(value).__name__)}, not saved>"


def _encode(value: Any, arrays: dict[str, np.ndarray], known: dict[str, type]) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays, known) for item in value]
    if isinstance(value, dict):
        return {"items": {str(key): _encode(item, arrays, known) for key, item in value.items()}}
    if is_dataclass(value) and known.get(type(value).__name__) is type(value):
        parts = {f.name: _encode(getattr(value, f.name), arrays, known) for f in fields(value) if f.init}
        return {"type": type(value).__name__, "fields": parts}
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biuf":
        name = next((name for name, stored in arrays.items() if stored is array), f"array_{len(arrays)}")
        arrays[name] = array
        return {"array": name}
    raise InputError(f"A model file cannot hold a {type(value).__name__}.")


def _decode(node: Any, archive: Any, known: dict[str, type], expected: Any) -> Any:
    """Build a value, and require the type that its field declares."""
    options = get_args(expected) if get_origin(expected) in (Union, types.UnionType) else (expected,)
    containers = {get_origin(option): get_args(option) for option in options}
    value = node
    if isinstance(node, list):
        kind = list if list in containers else tuple
        value = kind(_decode(item, archive, known, containers.get(kind, (Any,))[0]) for item in node)
    elif isinstance(node, dict) and "items" in node:
        inner = containers.get(dict, (Any,))[-1]
        value = {key: _decode(item, archive, known, inner) for key, item in node["items"].items()}
    elif isinstance(node, dict) and "array" in node:
        value = archive[node["array"]]
        require(value.dtype.kind in "biuf", "type of array")
        value = np.ascontiguousarray(value, value.dtype.newbyteorder("="))
    elif isinstance(node, dict):
        require(node["type"] in known, f"kind of part, {node['type']!r}")
        built = known[node["type"]]
        hints = get_type_hints(built) if known is _FITTED else {}
        parts = node["fields"].items()
        value = built(**{name: _decode(part, archive, known, hints.get(name, Any)) for name, part in parts})
    elif type(node) is int and float in options:
        value = float(node)
    if Any not in options:
        fits = any(isinstance(value, get_origin(option) or option) for option in options)
        require(fits, f"{type(value).__name__} in the header")
    return value
