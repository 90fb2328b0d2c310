"""Saved models, as the commands read them and the rows that are meant for them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from eigencut._core.errors import InputError
from eigencut.cluster.estimators.model import Model
from eigencut.data.dataset import Dataset
from eigencut.data.tables.baskets import Baskets
from eigencut.data.tables.columns import ColumnOptions
from eigencut.data.tables.dropped import is_stand_in
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.table import ENTRY
from eigencut.data.tables.values import fold
from eigencut.data.texts.coders import Sentences, Words
from eigencut.geometry.record import record_of
from eigencut.io.dataset import read_new_rows
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.views import matched


def of_one_table(path: Path, asker: str, jobs: int | None, text_model: str | None = None) -> Model:
    from eigencut.cluster.estimators.loading import load

    model = load(path, text_model=text_model).set_params(n_jobs=jobs)
    if not isinstance(model, Model) or record_of(model).predictor is None:
        raise InputError(f"{asker} needs a model of one table, and {path} is of a graph or of several views.")
    return model


def new_views(
    model: Any, files: list[Path], reading: ReadOptions, id: str | None, missing: list[str] | None
) -> list[Dataset]:
    """The rows are encoded as they are read, where a fault can be given its place in the file."""
    recipes = [view.cells or view.table_recipe for view in record_of(model).inputs]
    recipes = [x.with_missing(missing or []) if isinstance(x, Recipe) else x for x in recipes]
    if len(files) != len(recipes):
        raise InputError(
            f"The model was fitted on {len(recipes)} file(s), so give as many, not {len(files)}."
        )
    return matched(files, [read_new_rows(x, reading, y, id) for x, y in zip(files, recipes, strict=True)])


def same_columns(model: Model, rows: Dataset, given: ColumnOptions) -> ColumnOptions:
    """For a refit: the model's choice of columns, as the command amends it. What it dropped stays so."""
    recipe = record_of(model).inputs[0].encoder
    if recipe and isinstance(recipe.coder, Sentences | Words):
        given = replace(given, embed=given.embed or recipe.columns[0].name, model=recipe.coder.model)
    if recipe is None or not recipe.has_header:
        return given
    dropped = list(filter(is_stand_in, recipe.names))
    names = list(recipe.names if rows.frame is None else rows.frame.columns)

    def named(*fields: str) -> set[str]:
        return {name for field in fields for name in given.named(field, names, True)}

    if rows.frame is not None:
        dropped = [x for x in recipe.dropped(names) if x not in named("columns", "keep", "text", "aside")]
    free = set(map(fold, set(names) - named("columns", "keep", "drop", "categories", "aside")))
    if recipe.id and fold(recipe.id) in free and not isinstance(recipe.coder, Baskets):
        given = replace(given, id=given.id or recipe.id)
    given = replace(given, missing=(*given.missing, *recipe.missing), drop=(*given.drop, *dropped))
    if recipe.coder:
        return replace(given, columns=given.columns or tuple(column.name for column in recipe.columns))
    chosen = set(map(fold, named("columns", "keep")))
    columns = [x for x in recipe.columns if not given.columns or fold(x.name) in chosen]
    used = (entry[1] if (entry := ENTRY.fullmatch(x.name)) else x.name for x in columns)
    is_raw = all(x.scale == 1 for x in recipe.columns if x.kind != "category")
    # A column that is added may have other units.
    scale = None if is_raw and chosen - {fold(x.name) for x in columns} else not is_raw
    return replace(
        given,
        columns=given.columns or tuple(dict.fromkeys(used)),
        categories=(*given.categories, *(x.name for x in columns if x.kind == "category")),
        log=tuple(x.name for x in columns if x.log) if given.log is None else given.log,
        scale=scale if given.scale is None else given.scale,
        fill=given.fill or recipe.fill,
    )
