"""What a model remembers of each table that it was fitted on."""

from dataclasses import dataclass

from eigencut.data.cells import CellRecipe
from eigencut.data.tables.recipe import Recipe
from eigencut.data.tables.values import tidy


@dataclass(frozen=True, eq=False)
class ViewInput:
    """What one view was given as, so that new rows are checked against it and treated alike."""

    width: int
    names: tuple[str, ...] | None = None
    encoder: Recipe | None = None
    cells: CellRecipe | None = None

    @property
    def table_recipe(self) -> Recipe | None:
        """What makes features of a table's columns. None for a bare matrix."""
        return self.encoder or (None if self.names is None else Recipe.plain(list(map(tidy, self.names))))
