"""Write and show what the commands found."""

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
from eigencut._core.errors import InputError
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
from eigencut.io.cell_files import is_h5ad, write_h5ad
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
        if view.genes and not view.cells:  # Baskets.
            width = len(view.genes.names)
        elif view.cells:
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


def asked_columns(model: Any, confidence: bool, levels: bool, outliers: bool) -> dict[str, Any]:
    """Of the fitted rows."""
    columns = {}
    try:
        if confidence:
            stability = model.stability_.reindex(np.asarray(model.labels_), fill_value=0).to_numpy()
            columns = {
                "confidence": model.confidence_.astype(float).round(4),
                "stability": stability.round(4),
            }
        if levels:
            columns |= {f"level_{i}": column for i, column in enumerate(model.levels_.T)}
        if outliers:
            columns["outlier_score"] = model.outlier_scores_.astype(float).round(4)
    except AttributeError as error:  # It says what an older file lacks.
        raise InputError(str(error)) from error
    return columns


def table_of(model: Any, labels: np.ndarray, ids: pd.Series | None, extra: Mapping[str, Any]) -> pd.DataFrame:
    """The ids, `cluster`, its `name` if the model has any, and the `extra` columns."""
    if model.names_:
        extra = {"name": pd.Series(labels).map(model.names_).fillna("").to_numpy(object), **extra}
    return label_table(labels, ids.rename("id") if ids is not None and ids.name in extra else ids).assign(
        **extra
    )


def sizes_of(model: Any, labels: np.ndarray) -> np.ndarray:
    """In the order of the model's ids."""
    return np.bincount(labels[labels >= 0], minlength=model.cluster_ids_[-1] + 1)[model.cluster_ids_]


def id_facts(model: Any, with_changes: bool = True) -> dict[str, Any]:
    facts = {"cluster_ids": model.cluster_ids_.tolist(), "names": model.names_}
    if with_changes and hasattr(model, "changes_"):
        facts["changes"] = model.changes_.to_dict("records")
    return facts


def change_lines(model: Any) -> list[str]:
    """What is new, merged, split or gone."""
    if (changes := getattr(model, "changes_", None)) is None:
        return []
    is_kept, lines = changes.change == "kept", []
    for id, change, rows, earlier in changes[~is_kept].itertuples(index=False):
        name = f" ({_one_line(model.names_[id])})" if id in model.names_ else ""
        size = "" if change == "gone" else f", {counted(rows, 'row')}"
        origin = f", from {', '.join(map(str, earlier))}" if change in ("merged", "split") else ""
        lines.append(f"{change.capitalize()}: cluster {id}{name}{size}{origin}.")
    if len(lines) > _LISTED_CLUSTERS:
        lines[_LISTED_CLUSTERS:] = [f"and {len(lines) - _LISTED_CLUSTERS:,} more changes"]
    return [f"Kept {counted(int(is_kept.sum()), 'cluster')}.", *lines]


def size_lines(model: Any, labels: np.ndarray, remarks: list[str] | None = None) -> str:
    """A line for each of the first clusters, and one for the rows in none."""
    sizes, ids, total = sizes_of(model, labels), model.cluster_ids_[:_LISTED_CLUSTERS].tolist(), len(labels)
    n_outliers, names = total - sizes.sum(), [_one_line(model.names_.get(id, "")) for id in ids]
    digits = max(4, len(f"{max(sizes.max(), n_outliers):,}"))
    cells = [f"{x:<{max(4, *map(len, names))}}  " * any(names) for x in ("name", *names)]
    lines = [f"cluster  {'rows':>{digits}}  share  {cells[0]}{'stands apart by' if remarks else ''}".rstrip()]
    for place, (id, size) in enumerate(zip(ids, sizes, strict=False)):
        remark = cells[place + 1] + (remarks[place] if remarks else "")
        lines.append(f"{id:>7}  {size:>{digits},}  {percent(size / total):>5}  {remark}".rstrip())
    if len(sizes) > _LISTED_CLUSTERS:
        lines.append(f"and {len(sizes) - _LISTED_CLUSTERS:,} more")
    if n_outliers:
        lines.append(f"{-1:>7}  {n_outliers:>{digits},}  {percent(n_outliers / total):>5}  outliers")
    return "\n".join(lines)


def _one_line(name: str) -> str:
    return " ".join("".join(x if x.isprintable() else " " for x in name).split())


class Outcome:
    """A fitted model, and the files that it was fitted on.

    `text` names the column to take keywords from. `extra_columns` follow `cluster` in the table of labels.
    Where the files are a batch, `model` is cut down to its rows, and `whole` is the one to save.
    """

    def __init__(
        self,
        files: list[Path],
        views: list[Dataset],
        model: Any,
        *,
        text: str | None = None,
        time: str | None = None,
        outcome: str | None = None,
        day_first: bool | None = None,
        extra_columns: Mapping[str, Any] | None = None,
        whole: Any = None,
    ) -> None:
        self._whole = whole
        self.files, self.views, self.model = files, views, model
        self._account = Account(
            model, list(map(_view, files, views)), text, time=time, outcome=outcome, day_first=day_first
        )
        self._account.check()
        self.labels = self._account.fitted.labels
        self.sizes = sizes_of(model, self.labels)
        self.extra_columns = {name: np.asarray(values) for name, values in (extra_columns or {}).items()}

    def _table(self) -> pd.DataFrame:
        return table_of(self.model, self.labels, self.views[0].ids, self.extra_columns)

    def write(self, output: Path | None, save: Path | None, report: Path | None, rows: bool = True) -> None:
        with progress.stage("writing"):
            if output and is_h5ad(output):
                params = {
                    name: getattr(self.model, name) for name in ("n_clusters", "method", "random_state")
                }
                told = "\n".join([*self.views[0].notes, str(self.model.report_)])
                write_h5ad(output, self.files[0], self._table(), params, told)
            elif output:
                write_labels(output, self._table(), self.views[0].typed_ids)
            if report:
                Explanation(self._account).save(report, rows=rows)
            if save:  # Last, so that a command that failed can be run again on the same model.
                (self._whole or self.model).save(save)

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
        if self._whole is not None:
            lines = [f"Added {counted(len(self.labels), 'row')}, for {len(self._whole.labels_):,} in all."]
        elif not verbose:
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
        lines += [*change_lines(self.model), size_lines(self.model, self.labels, remarks)]
        if any(f"){UNUSED}" in remark for remark in remarks or ()):
            lines.append(f"{UNUSED} a column that was not used for clustering")
        if remarks:
            lines += self._account.subject.cautions
        return "\n".join([*lines, *self._account.cautions])

    def _remarks(self) -> list[str] | None:
        """A few words on each of the first clusters, where there are several and the columns have names."""
        named = any(
            view.is_graph or view.genes or (view.encoder and view.encoder.has_header) for view in self.views
        )
        if not named or len(self.sizes) < 2:
            return None
        groups = {label: group for group, label in enumerate(self._account.groups.labels)}
        listed = self.model.cluster_ids_[:_LISTED_CLUSTERS]
        remarks = [_remark(self._account, groups[label]) if label in groups else "" for label in listed]
        filled = [
            remark or "no one column" * (label in groups)
            for label, remark in zip(listed, remarks, strict=True)
        ]
        return filled if any(remarks) else None

    def _facts(self) -> dict[str, Any]:
        facts = {
            "n_rows": len(self.labels),
            "n_clusters": int(self.model.n_clusters_),
            "cluster_sizes": self.sizes.tolist(),
            "eigenvalues": self._account.fitted.record.eigenvalues.tolist(),
            "alternatives": getattr(self.model, "alternatives_", pd.DataFrame())
            .replace({np.nan: None})
            .to_dict("records"),
            **id_facts(self.model),
            "inputs": [input_facts(path, view) for path, view in zip(self.files, self.views, strict=True)],
            "report": asdict(self.model.report_),
        }
        if (outcome := self._account.outcome) is not None:
            rates = pd.Series(outcome.rates[:-1], self._account.groups.labels).reindex(
                self.model.cluster_ids_
            )
            facts["outcome"] = [None if np.isnan(rate) else rate for rate in rates.tolist()]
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
        if any(view.encoder for view in account.subject.views):  # Attributes were clustered too.
            parts[1:1] = map(str, account.description.traits_of(group)[:2])
    else:
        parts = list(map(str, account.description.traits_of(group)[:2]))
    if account.weights is not None:
        parts = [f"{percent(account.weights[group] / account.weights.sum())} of the weight", *parts]
    if account.outcome is not None:
        parts = [f"{account.outcome.title} {account.outcome.shown(group)}", *parts]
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
