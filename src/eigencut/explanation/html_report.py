"""One self-contained page that explains a clustering."""

from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import scipy.sparse as sp
from matplotlib.colors import to_hex
from sklearn.decomposition import PCA

from eigencut import __version__, plot
from eigencut._core.atomic import atomic
from eigencut.data.dataset import Dataset
from eigencut.data.tables.values import as_text
from eigencut.explanation.profiles import Profile, profile_clusters
from eigencut.plot.figures import cluster_colours, data_uri, new_axes, scatter_clusters

_MOST_CLUSTERS, _MOST_COLUMNS, _MOST_CHARACTERS = 100, 10, 80
_MAP_ROWS = 4000
_FIGURE_SIZE = (4.6, 3.4)


def write_report(path: Path, files: list[Path], views: list[Dataset], model: Any) -> None:
    labels = np.asarray(model.labels_)
    profiles = profile_clusters(views, labels, _MOST_CLUSTERS)
    colours = cluster_colours(np.arange(len(profiles)))
    source = package_files("eigencut.explanation").joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(source).render(
        title=", ".join(file.name for file in files),
        unit="nodes" if views[0].is_graph else "rows",
        n_rows=len(labels),
        n_clusters=model.n_clusters_,
        clusters=[
            {"profile": profile, "colour": to_hex(colour), **_typical_rows(views[0], profile)}
            for profile, colour in zip(profiles, colours, strict=True)
        ],
        figures=_figures(views[0], model, labels),
        inputs=[(file.name, view.notes) for file, view in zip(files, views, strict=True)],
        weights=list(model.weights_) if len(views) > 1 else None,
        report=model.report_,
        version=__version__,
    )
    with atomic(path) as draft:
        draft.write_text(page, "utf-8", errors="replace")


def _figures(view: Dataset, model: Any, labels: np.ndarray) -> list[tuple[str, str, str]]:
    """Each picture's title, caption and image."""
    drawn = []
    if not view.is_graph and (caption := _draw_map(ax := new_axes(*_FIGURE_SIZE), view, labels)):
        drawn.append(("The data", caption, ax))
    for title, caption, draw in (
        (
            "As the method sees it",
            "Tight, separate groups are clear clusters. Dots between them are borderline.",
            plot.embedding,
        ),
        ("Sizes", "Clusters are numbered from the largest.", plot.cluster_sizes),
        (
            "Eigenvalues",
            "Each value near zero is a well-separated group. A jump marks a natural count.",
            plot.spectrum,
        ),
    ):
        drawn.append((title, caption, draw(model, ax=new_axes(*_FIGURE_SIZE))))
    return [(title, caption, data_uri(ax.figure)) for title, caption, ax in drawn]


def _draw_map(ax: Any, view: Dataset, labels: np.ndarray) -> str | None:
    """Draw a sample of the rows in two dimensions, and return the caption."""
    n, width = view.X.shape
    if width < 2 or n < 3:
        return None
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MAP_ROWS), replace=False))
    sample = view.take(rows)
    ax.set(xticks=[], yticks=[])
    if width == 2:
        scatter_clusters(ax, sample.toarray() if sp.issparse(sample) else sample, labels[rows])
        names = [column.name for column in view.encoder.columns] if view.encoder else []
        return "{} across, {} up.".format(*names) if len(names) == 2 else "The two columns."
    if not (sample.max(axis=0) != sample.min(axis=0)).sum():
        return None
    scatter_clusters(ax, PCA(2, random_state=0).fit_transform(sample), labels[rows])
    return "The two directions of greatest spread. Clusters that overlap here may be apart in others."


def _typical_rows(view: Dataset, profile: Profile) -> dict[str, list[Any]]:
    """The heading and cells of a small table: the id, then the telling columns, in the file's order."""
    heading = ["row, from 0" if view.ids is None else str(view.ids.name)]
    columns = [profile.typical if view.ids is None else view.ids.iloc[profile.typical].tolist()]
    if view.frame is not None and view.encoder is not None:
        names = [name for name in view.frame.columns if name != view.encoder.id]
        telling = [trait.column for trait in profile.traits if trait.column in names]
        kept = set(list(dict.fromkeys([*telling, *names]))[:_MOST_COLUMNS])
        for name in filter(kept.__contains__, names):
            heading.append(name)
            columns.append(view.frame[name].iloc[profile.typical].tolist())
    return {"heading": heading, "rows": [list(map(_cell, row)) for row in zip(*columns, strict=True)]}


def _cell(value: Any) -> str:
    text = f"{value:.7g}" if isinstance(value, float) and abs(value) < 1e7 else as_text(value)
    text = text if isinstance(value, str) else text.removesuffix(" 00:00:00")
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"
