"""What the pictures share: the clusters' colours, a scatter plot, and saving."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from eigencut._core.atomic import atomic
from eigencut._core.errors import InputError
from eigencut._core.overlay import label_colours

_DPI = 150
_COLOURS = 256
MOST_NAMED, _MOST_IN_BOLD = 120, 25
_GREY, _LIGHTEST = 0.7, 0.68


def cluster_colours(labels: np.ndarray) -> np.ndarray:
    """An RGB colour, 0 to 1, for each label. It is the same in every picture, and grey for outliers."""
    palette = label_colours(_COLOURS) / 255
    palette *= np.minimum(1, _LIGHTEST / (palette @ [0.3, 0.59, 0.11]))[:, None]  # Dots lie on white.
    codes = labels if labels.dtype.kind in "iu" else pd.factorize(labels, sort=True)[0]
    return np.where((codes < 0)[:, None], _GREY, palette[codes.astype(np.int64) % len(palette)])


def hex_colours(labels: np.ndarray) -> list[str]:
    return list(map(to_hex, cluster_colours(labels)))


def middles(points: np.ndarray, labels: np.ndarray) -> dict[Any, np.ndarray]:
    """Each label's dot nearest its median. The median itself may lie on another cluster, as a ring's does."""
    parts = {label: points[rows] for label, rows in pd.DataFrame(points).groupby(labels).indices.items()}
    return {x: dots[np.abs(dots - np.median(dots, axis=0)).sum(axis=1).argmin()] for x, dots in parts.items()}


def scatter_clusters(
    ax: Axes,
    points: np.ndarray,
    labels: np.ndarray | None,
    ink: float = 12_000,
    names: dict[int, str] | None = None,
) -> None:
    """Dots coloured by label, with each label's name above the middle of its dots."""
    size = float(np.clip(ink / len(points), 2, 28))
    colours = "C0" if labels is None else cluster_colours(labels)
    ax.scatter(points[:, 0], points[:, 1], size, colours, alpha=0.7, linewidths=0, rasterized=True)
    ax.margins(0.1)
    if labels is None:
        return
    places = [(label, middle) for label, middle in middles(points, labels).items() if label != -1]
    plate = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.75}
    style: dict[str, Any] = {"ha": "center", "weight": "bold", "bbox": plate, "parse_math": False}
    rise, style["size"] = (8, None) if len(places) <= _MOST_IN_BOLD else (3, 7)
    for label, middle in places[:MOST_NAMED]:
        name = (names or {}).get(label, str(label))
        ax.annotate(name, tuple(middle), (0, rise), textcoords="offset points", **style)


def new_axes(width: float, height: float) -> Axes:
    """Axes on a figure of their own, which needs no display and is unknown to pyplot."""
    ax = Figure((width, height), layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def check_figure_path(path: Path | None) -> None:
    if path and path.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot write a picture to {path}. Name it .png, .jpg, .svg or .pdf.")


def save_figure(figure: Any, path: Path) -> None:
    check_figure_path(path)
    with atomic(path) as draft:
        figure.savefig(draft, dpi=_DPI)


def data_uri(figure: Any) -> str:
    """The figure as a PNG that a page can hold within itself."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
