"""Write and show what `cluster`, `predict` and `demo` found."""

import io
import json
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core import progress
from eigencut._core.atomic import check_suffix
from eigencut.cli import console
from eigencut.cli.scheduler import connected, distributed
from eigencut.data.cells import holds_counts
from eigencut.data.dataset import Dataset
from eigencut.data.tables.table import column_names
from eigencut.data.tables.values import counted
from eigencut.data.tables.vectors import embeddings
from eigencut.explanation.account import Account
from eigencut.explanation.explain import PAGE_SUFFIXES, Explanation
from eigencut.explanation.numerals import percent
from eigencut.explanation.traits import UNUSED
from eigencut.explanation.views import View
from eigencut.io.arrays import read_array
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.parquet import as_table
from eigencut.io.tables.parquet_parts import open_parquet
from eigencut.io.tables.reading import file_kind
from eigencut.io.tables.spreadsheet import check_table_path, label_table, write_csv, write_labels

_LISTED_CLUSTERS, _LISTED_KEYWORDS = 20, 6


def check_names(output: Path | None, save: Path | None, report: Path | None = None) -> None:
    """Before the work: each of `Outcome.write`'s paths is named for a format that it can have."""
    check_table_path(output)
    check_suffix(save, ".npz")
    check_suffix(report, *PAGE_SUFFIXES)


def say_notes(files: list[Path], views: list[Dataset]) -> None:
    """Say how each file was read."""
    for path, view in zip(files, views, strict=True):
        n, width = view.X.shape if view.frame is None else view.frame.shape
        if view.cells:
            width = view.cells.n_columns
        elif view.frame is None and view.encoder:
            width = len(view.encoder.names)
        size = counted(n, "node") if view.is_graph else f"{counted(n, 'row')} of {counted(width, 'column')}"
        console.say(f"Read {path}: {size}.")
        for note in view.notes:
            console.say(f"  {note}")


@contextmanager
def placed(rows: Dataset, scheduler: str | None, jobs: int | None) -> Iterator[Dataset]:
    """The rows, here or on a Dask cluster. Results must be fetched before the block ends."""
    if scheduler is None:
        yield rows
        return
    with connected(scheduler, jobs):
        yield replace(rows, X=distributed(rows.X))


def deliver(table: pd.DataFrame, output: Path | None, facts: dict[str, Any] | None) -> bool:
    """Print `facts` as JSON if given, or else the labels if they have nowhere else to go.

    Returns whether standard output is taken.
    """
    if facts is not None:
        if output is None:
            facts = facts | {"labels": table["cluster"].tolist()}
            if table.columns[0] != "cluster":
                facts["ids"] = table.iloc[:, 0].tolist()
        sys.stdout.write(json.dumps(facts) + "\n")
    elif output is None and not sys.stdout.isatty():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_csv(table, sys.stdout)
    else:
        return False
    return True


def size_lines(sizes: np.ndarray, remarks: list[str] | None = None, n_outliers: int = 0) -> str:
    """A line for each of the first clusters, and one for the rows in none."""
    digits, total = max(4, len(f"{max(sizes.max(), n_outliers):,}")), sizes.sum() + n_outliers
    lines = [f"cluster  {'rows':>{digits}}  share  {'stands apart by' if remarks else ''}".rstrip()]
    for label, size in enumerate(sizes[:_LISTED_CLUSTERS]):
        remark = remarks[label] if remarks else ""
        lines.append(f"{label:>7}  {size:>{digits},}  {percent(size / total):>5}  {remark}".rstrip())
    if len(sizes) > _LISTED_CLUSTERS:
        lines.append(f"and {len(sizes) - _LISTED_CLUSTERS:,} more")
    if n_outliers:
        lines.append(f"{-1:>7}  {n_outliers:>{digits},}  {percent(n_outliers / total):>5}  outliers")
    return "\n".join(lines)


class Outcome:
    """A fitted model, and the files that it was fitted on.

    `text` names the column to take keywords from. `extra_columns` follow `cluster` in the table of labels.
    """

    def __init__(
        self,
        files: list[Path],
        views: list[Dataset],
        model: Any,
        *,
        text: str | None = None,
        extra_columns: Mapping[str, Any] | None = None,
    ) -> None:
        self.files, self.views, self.model = files, views, model
        self._account = Account(model, list(map(_view, files, views)), text)
        if text is not None:
            self._account.subject  # noqa: B018  (refuses a wrong name before anything is written)
        self.labels = self._account.fitted.labels
        self.sizes = np.bincount(self.labels[self.labels >= 0], minlength=model.n_clusters_)
        self.extra_columns = {name: np.asarray(values) for name, values in (extra_columns or {}).items()}

    def _table(self) -> pd.DataFrame:
        ids = self.views[0].ids
        if ids is not None and ids.name in self.extra_columns:
            ids = ids.rename("id")
        return label_table(self.labels, ids).assign(**self.extra_columns)

    def write(self, output: Path | None, save: Path | None, report: Path | None) -> None:
        with progress.stage("writing"):
            if output:
                write_labels(output, self._table(), self.views[0].typed_ids)
            if save:
                self.model.save(save)
            if report:
                Explanation(self._account).save(report)

    def show(self, *outputs: Path | None, as_json: bool, quiet: bool, verbose: bool) -> None:
        """`outputs` are the paths given to `write`."""
        facts = self._facts() if as_json else None
        if facts is not None and outputs[0] is None:
            facts |= {name: values.tolist() for name, values in self.extra_columns.items()}
        taken = deliver(self._table(), outputs[0], facts)
        if quiet:
            return
        tell = console.say if taken else console.result
        tell(self._summary(verbose))
        if written := [str(path) for path in outputs if path]:
            tell(f"Wrote {', '.join(written)}.")
        elif not taken:
            tell("Nothing was written. Add -o labels.csv for the labels, or --report report.html for more.")

    def _summary(self, verbose: bool) -> str:
        report, sizes = self.model.report_, self.sizes
        remarks = self._remarks()
        lines = [str(report)]
        if not verbose:
            lines = [f"Found {counted(len(sizes), 'cluster')} in {sum(report.seconds.values()):.2f} s."]
            if report.runners_up:
                lines.append(f"Also worth a try: -k {', -k '.join(map(str, report.runners_up))}.")
            if report.n_constraints:
                satisfied = report.n_constraints - report.broken_constraints
                lines.append(f"Obeyed {satisfied:,} of {counted(report.n_constraints, 'pair')}.")
            lines += [finding for finding in report.findings if not console.was_warned(finding)]
        if len(self.views) > 1:
            weights = zip(self.files, self.model.weights_, strict=True)
            lines.append(f"Weights of the views: {', '.join(f'{path.name} {w:.2f}' for path, w in weights)}.")
        lines.append(size_lines(sizes, remarks, len(self.labels) - sizes.sum()))
        if any(f"){UNUSED}" in remark for remark in remarks or ()):
            lines.append(f"{UNUSED} a column that was not used for clustering")
        if remarks:
            lines += self._account.subject.cautions
        return "\n".join(lines)

    def _remarks(self) -> list[str] | None:
        """A few words on each of the first clusters, where there are several and the columns have names."""
        named = any(
            view.is_graph or view.genes or (view.encoder and view.encoder.has_header) for view in self.views
        )
        if not named or len(self.sizes) < 2:
            return None
        groups = {label: group for group, label in enumerate(self._account.groups.labels)}
        listed = range(min(len(self.sizes), _LISTED_CLUSTERS))
        remarks = [_remark(self._account, groups[label]) if label in groups else "" for label in listed]
        return [remark or "no one column" for remark in remarks] if any(remarks) else None

    def _facts(self) -> dict[str, Any]:
        facts = {
            "n_rows": len(self.labels),
            "n_clusters": int(self.model.n_clusters_),
            "cluster_sizes": self.sizes.tolist(),
            "eigenvalues": self._account.fitted.record.eigenvalues.tolist(),
            "alternatives": self.model.alternatives_.replace({np.nan: None}).to_dict("records"),
            "inputs": [input_facts(path, view) for path, view in zip(self.files, self.views, strict=True)],
            "report": asdict(self.model.report_),
        }
        return facts | ({"weights": np.asarray(self.model.weights_).tolist()} if len(self.views) > 1 else {})


def input_facts(path: Path, view: Dataset) -> dict[str, Any]:
    facts: dict[str, Any] = {"file": str(path), "notes": view.notes}
    if encoder := view.encoder:
        used = dict.fromkeys(column.name for column in encoder.columns)
        facts["id"], facts["used"] = encoder.id, list(used)
        facts["scaled"] = [c.name for c in encoder.columns if c.kind != "category" and c.scale != 1]
        others = {*used, encoder.id, *encoder.dropped(encoder.names)}
        facts["left_out"] = [name for name in encoder.names if name not in others]
    return facts


def _remark(account: Account, group: int) -> str:
    if account.subject.text is not None:
        parts = [", ".join(account.description.keywords[group][:_LISTED_KEYWORDS])]
    elif account.fitted.network is not None:
        parts = [account.names[group], account.inside(group)]
    else:
        parts = list(map(str, account.description.traits_of(group)[:2]))
    return textwrap.shorten("; ".join(filter(None, parts)), 140, placeholder=" ...")


def _view(path: Path, rows: Dataset) -> View:
    """Rows that are read in blocks come filled in and scaled, so the file's own are fetched again."""
    streamed = rows.frame is None and rows.encoder is not None and not rows.is_graph
    fetch = partial(_file_rows, path) if streamed and file_kind(path) in ("parquet", "array") else None
    if rows.genes:
        X, names = rows.genes
        return View(
            **vars(rows) | {"X": X}, name=path.name, is_file=True, names=names, is_counts=holds_counts(X)
        )
    if rows.frame is not None:
        rows = replace(rows, frame=_without_embeddings(rows.frame))
    return View(**vars(rows), name=path.name, is_file=True, fetch=fetch)


def _without_embeddings(frame: pd.DataFrame) -> pd.DataFrame:
    """The entries of a long list mean nothing one by one."""
    entries = [name for names in embeddings(frame.columns).values() for name in names]
    return frame.drop(columns=entries) if entries else frame


def _file_rows(path: Path, rows: np.ndarray) -> pd.DataFrame:
    if file_kind(path) == "parquet":
        return _without_embeddings(as_table(open_parquet(path).take(rows), ReadOptions()).frame)
    matrix = read_array(path)
    return pd.DataFrame(matrix[rows], columns=column_names(None, matrix.shape[1]))
