"""The model file: one .npz of plain arrays, and a JSON header that says how they fit together.

The header is a tree. An object is {"type": its tag, "fields": {...}}, an array is {"array": its name in the
archive}, a mapping is {"items": {...}}, and the rest is plain JSON. Only the classes of `SCHEMA` are built.
"""

import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eigencut import __version__
from eigencut._core.atomic import atomic, check_suffix
from eigencut._core.errors import InputError
from eigencut._core.npz import open_npz
from eigencut.cluster.model_checks import (
    ENTRIES,
    SCHEMA,
    check_clustering,
    check_recipes,
    joint_width,
    require,
)
from eigencut.cluster.multiview import Views
from eigencut.cluster.results import Clustering
from eigencut.data.cells import CellRecipe
from eigencut.data.tables.recipe import Recipe

FORMAT = "eigencut model"
VERSION = 3
_SCALARS = {"int": int, "float": float | int, "str": str, "bool": bool, "count": int, "weight": float | int}
_RANGES = {"count": (1, 10_001), "weight": (0, np.inf)}  # The upper end is excluded.


class SavedModel(NamedTuple):
    parameters: dict[str, Any]
    n_features: int
    feature_names: list[str] | None
    encoder: Recipe | None
    clustering: Clustering
    cells: CellRecipe | None = None
    views: Views | None = None


def write_model(path: Path, model: SavedModel) -> None:
    check_suffix(path, ".npz")
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "parameters": {name: _encode_setting(value, arrays) for name, value in model.parameters.items()},
        "n_features": model.n_features,
        "feature_names": model.feature_names,
        "preparation": _encode(model.encoder, arrays),
        "cells": _encode(model.cells, arrays),
        "views": _encode(model.views, arrays),
        "clustering": _encode(model.clustering, arrays),
    }
    text = json.dumps(header)
    try:
        _checked_model(json.loads(text), arrays, model.parameters)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The model was not saved, as it would not load ({error}). Were its attributes changed?"
        ) from error
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_model(path: Path, parameters: Collection[str]) -> SavedModel:
    """Read and check a file. Settings other than `parameters`, which a later release may add, are skipped."""
    try:
        with open_npz(path) as archive:
            if "header" not in archive.files:
                raise InputError(f"{path} is not an eigencut model: it holds other arrays, and no header.")
            header = json.loads(archive["header"].tobytes())
            _check_version(header, path)
            return _checked_model(header, archive, parameters)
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


def _checked_model(header: Any, archive: Any, parameters: Collection[str]) -> SavedModel:
    settings = {name: node for name, node in header["parameters"].items() if name in parameters}
    model = SavedModel(
        {name: _decode(node, "setting", archive) for name, node in settings.items()},
        header["n_features"],
        _decode(header["feature_names"], "[str]?", archive),
        _decode(header["preparation"], "Preparation?", archive),
        _decode(header["clustering"], "Clustering", archive),
        _decode(header.get("cells"), "Cells?", archive),
        _decode(header.get("views"), "Views?", archive),
    )
    width = model.n_features if model.views is None else joint_width(model.views, model.clustering)
    check_clustering(model.clustering, width)
    check_recipes(model.encoder, model.cells, model.n_features)
    names = model.feature_names
    require(names is None or model.encoder or len(names) == model.n_features, "column names")
    return model


def _check_version(header: Any, path: Path) -> None:
    require(header["format"] == FORMAT and type(header["version"]) is int and header["version"] > 0, "header")
    if header["version"] > VERSION:
        raise InputError(
            f"{path} was written by a newer eigencut, in format version {header['version']}. This one reads "
            f"up to version {VERSION}: upgrade eigencut."
        )


def _encode_setting(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A function or a random generator cannot be stored. Predicting needs neither, so it is only named."""
    try:
        return _encode(value, arrays, setting=True)
    except InputError:
        return f"<{getattr(value, '__name__', type(value).__name__)}, not saved>"


def _encode(value: Any, arrays: dict[str, np.ndarray], setting: bool = False) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays, setting) for item in value]
    if isinstance(value, dict):
        return {"items": {str(key): _encode(item, arrays, setting) for key, item in value.items()}}
    if (entry := ENTRIES.get(type(value))) and (entry in SCHEMA["setting"]) == setting:
        parts = {name: getattr(value, attribute) for name, (attribute, _) in entry.attributes().items()}
        return {"type": entry.tag, "fields": _encode(parts, arrays, setting)["items"]}
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biuf":
        name = next((name for name, stored in arrays.items() if stored is array), f"array_{len(arrays)}")
        arrays[name] = array
        return {"array": name}
    raise InputError(f"A model file cannot hold a {type(value).__name__}.")


def _decode(node: Any, kind: str, archive: Any) -> Any:
    """Build a value, and require that it is of this kind."""
    if node is None and kind.endswith("?"):
        return None
    kind, free = kind.removesuffix("?"), kind == "setting"
    inner, wrong = kind if free else kind[1:-1], f"value where the kind {kind} belongs"
    if isinstance(node, list):
        require(free or kind[0] in "[(", wrong)
        return (list if kind[0] == "[" else tuple)(_decode(item, inner, archive) for item in node)
    if not isinstance(node, dict):
        require(free or isinstance(node, _SCALARS.get(kind, ())), wrong)
        require(kind not in _RANGES or _RANGES[kind][0] <= node < _RANGES[kind][1], f"{kind}, {node}")
        return float(node) if kind in ("float", "weight") else node
    if "items" in node:
        require(free or kind[0] == "{", wrong)
        return {key: _decode(item, inner, archive) for key, item in node["items"].items()}
    if "array" in node:
        array = archive[node["array"]]
        require((free or kind == "array") and array.dtype.kind in "biuf", "type of array")
        return np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    allowed = {e.tag: e for group, entries in SCHEMA.items() for e in entries if kind in (group, e.tag)}
    require(node["type"] in allowed, f"kind of part, {node['type']!r}")
    entry, parts = allowed[node["type"]], node["fields"]
    known = entry.attributes()
    require(set(parts) <= set(known), f"fields of {entry.tag}")
    return entry.build(**{known[name][0]: _decode(parts[name], known[name][1], archive) for name in parts})
