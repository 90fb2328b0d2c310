"""Find the header and the first row of data among the top rows of a text file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut._core.wording import hint
from eigencut.data.tables.table import is_id_name
from eigencut.data.tables.values import counted, is_date, is_missing, is_number, quoted, readings, tidy
from eigencut.data.tables.vectors import is_list

_COMMENT = re.compile(r"[#%]+(\s|$)|%%|//\s|```")
_RULE = re.compile(r"[-–—:= ]*")
_UNIT_ROW_FILLER = re.compile(rf"{_RULE.pattern}|[(\[].*[)\]]")
_DIRTY_NUMBER = re.compile(r"(?i)[-+<>=~≈≤≥. ]*(\d\S*|inf|infinity|∞)")
_WHOLE, _YEAR = re.compile(r"\d+"), re.compile(r"(19|20)\d\d")
# Deciding what kind of column each is needs only a corner of a large table.
_MOST_ROWS, _MOST_COLUMNS = 120, 60
_MOST_DETAILS = 20


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user has said about a file's form. None leaves it to be found."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    day_first: bool | None = None
    transpose: bool = False
    distances: bool = False
    bipartite: bool = False
    use_rep: str | None = None
    prose: str | None = None  # A column of sentences, whose spaces and commas part nothing.


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_row: int  # How many rows lie above the data.


def is_comment(cell: str) -> bool:
    return bool(_COMMENT.match(cell))


def find_layout(rows: Sequence[Sequence[str]], options: ReadOptions, guess_header: bool = True) -> Layout:
    """Where the table starts. Whatever is passed over is noted."""
    skipped = options.skip_rows or 0
    top = [[tidy(cell) for cell in row[:_MOST_COLUMNS]] for row in rows[skipped : skipped + _MOST_ROWS]]
    filled = [index for index, row in enumerate(top) if any(row)]
    if not filled:
        raise InputError("There are no rows.")
    body = [top[index] for index in filled[len(filled) // 2 :]]
    numeric = _numeric_columns(body)
    start = filled[0] if options.skip_rows is not None else _table_start(top, filled, body, numeric)
    if above := [index for index in filled if index < start]:
        first = next(filter(None, top[above[0]]))
        lines = counted(len(above), "line")
        progress.choice(f"Skipped {lines} above the table, from {quoted(first)}{hint('skip_rows')}.")
    below = [index for index in filled if index > start]
    has_header, row = options.header, skipped + start + 1
    if has_header is None and not guess_header:
        values, words = _tally(top[start], numeric)
        has_header = words > 0 and not values
    elif has_header is None:
        has_header = _is_header(top[start], [top[index] for index in below], numeric)
        if not has_header:
            progress.choice(f"Found no header, so row {row} is data{hint(header=True)}.")
        elif _tally(top[start], numeric)[0]:
            progress.choice(f"Took row {row} as the header, numbers and all{hint(header=False)}.")
    if not has_header:
        return Layout(None, skipped + start)
    end = start
    if below and _is_unit_row(top[below[0]], numeric):
        end = below[0]
        progress.choice(f"Skipped row {skipped + end + 1}, which holds units and no values.")
    header = [tidy(cell) for cell in rows[skipped + start]]
    header[0] = re.sub(r"^[#%] +", "", header[0])
    return Layout(header, skipped + end + 1)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_list(cell)


def _numeric_columns(body: list[list[str]]) -> set[int]:
    numeric = set()
    for column in range(max(map(len, body))):
        cells = [row[column] for row in body if column < len(row) and not is_missing(row[column])]
        if 2 * sum(map(_is_value, cells)) > len(cells):
            numeric.add(column)
    return numeric


def _tally(row: list[str], numeric: set[int]) -> tuple[int, int]:
    """How many of the numeric columns hold a value in this row, and how many hold words."""
    cells = [cell for column, cell in enumerate(row) if column in numeric and not is_missing(cell)]
    values = sum(map(_is_value, cells))
    return values, len(cells) - values


def _table_start(top: list[list[str]], filled: list[int], body: list[list[str]], numeric: set[int]) -> int:
    """The first row that is no title, comment or row of group names."""
    width = sorted(sum(map(bool, row)) for row in body)[len(body) // 2]
    length = sorted(map(len, body))[len(body) // 2]
    # Details such as "Rows,30" look like a narrow table's data, but a header follows them.
    for index in filled[1:_MOST_DETAILS]:
        count, above = sum(map(bool, top[index])), max(sum(map(bool, row)) for row in top[:index])
        set_off = count > 2 or not any(top[index - 1])
        if above <= 2 and set_off and count >= width and 0 < len(numeric) == _tally(top[index], numeric)[1]:
            filled = filled[filled.index(index) :]
            break
    names: list[int] = []
    sparse_data = None
    for index in filled:
        row = top[index]
        values, words = _tally(row, numeric)
        # NumPy writes its header as a comment.
        if is_comment(row[0]) and (len(row) != length or (values and row[0] != "#")):
            continue
        count = sum(map(bool, row))
        if 2 * count > width and (count > 1 or width == 1 or (len(row) > 1 and not row[0])):
            if words > values:
                if names and _is_dirty_data(row, top[names[-1]], top[index + 1 :], numeric):
                    break
                names.append(index)
                continue
            if not names:
                return index if sparse_data is None else sparse_data
            if values:
                break
        elif values and not words and len(row) == length and sparse_data is None:
            sparse_data = index
    # Of equally full rows, the lowest is the header, unless it may be the units of the one above.
    names = names[:1] + [index for index in names[1:] if not _is_unit_row(top[index], numeric)]
    return max(reversed(names), key=lambda index: len(set(top[index]) - {""})) if names else filled[0]


def _is_dirty_data(row: list[str], above: list[str], below: list[list[str]], numeric: set[int]) -> bool:
    """Whether a row with words for numbers is data under the header `above`, and no header under a title."""
    if len(set(above) - {""}) < len(set(row) - {""}) or _is_unit_row(row, numeric):
        return False
    if any(map(is_id_name, filter(None, row))):
        return False
    cells = [cell for column, cell in enumerate(row) if column in numeric and not is_missing(cell)]
    return (
        any(map(is_id_name, filter(None, above)))
        or any(_is_value(cell) or _DIRTY_NUMBER.fullmatch(cell) for cell in cells)
        or _words_come_again(row, below, numeric)
    )


def _words_come_again(row: list[str], below: list[list[str]], numeric: set[int]) -> bool:
    """Whether at least half of the row's other cells are also in rows of data, as no header's are."""
    data = [other for other in below if _tally(other, numeric)[0]]
    again = [
        any(other[column:][:1] == [cell] for other in data)
        for column, cell in enumerate(row)
        if column not in numeric and not is_missing(cell)
    ]
    return 0 < len(again) <= 2 * sum(again)


def _is_like_data(row: list[str], below: list[list[str]], numeric: set[int]) -> bool:
    """For a first row, with no header above it. A column may be named after one of its categories."""
    cells = [cell for column, cell in enumerate(row) if column in numeric]
    return any(map(_DIRTY_NUMBER.fullmatch, cells)) and _words_come_again(row, below, numeric)


def _is_header(row: list[str], below: list[list[str]], numeric: set[int]) -> bool:
    values, words = _tally(row, numeric)
    if words == 1 and not any(map(is_id_name, filter(None, row))) and _is_like_data(row, below, numeric):
        return False
    if not values and (words or not numeric):
        # In a table of words, names are told from data by not coming again.
        repeats = sum(any(other[column:][:1] == [cell] for other in below) for column, cell in enumerate(row))
        return bool(words) or 2 * repeats < len(row)
    if words > values or (words and is_id_name(row[0])):
        return True
    # Names may be numbers: 0, 1, 2 from pandas, years, wavelengths or dates.
    if not below or not values:
        return False
    if values > 1 and all(map(is_date, row[1:])) and not any(map(is_date, below[0][1:])):
        return True
    if not _is_scale(row) or (values > 2 and _is_scale(below[0])):
        return False
    numbers = [column for column in numeric if column < len(row)]
    under = [other[column] for other in below for column in numbers if column < len(other)]
    unlike_the_rest = any(
        all(form.fullmatch(row[column]) for column in numbers) and not any(map(form.fullmatch, under))
        for form in (_WHOLE, _YEAR)
    )
    return values >= 4 or words > 0 or not row[0] or is_id_name(row[0]) or unlike_the_rest


def _is_scale(row: list[str]) -> bool:
    """Whether the row's numbers rise in even steps."""
    numbers = [next(iter(values.values())) for cell in row if (values := readings(cell)[0])]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    return len(steps) == 1 and min(steps) > 0


def _is_unit_row(row: list[str], numeric: set[int]) -> bool:
    if not numeric:  # Only numbers have units, and a text may well be "(no subject)".
        return all(map(_RULE.fullmatch, row))
    others = [cell for column, cell in enumerate(row) if column not in numeric]
    if not all(map(_UNIT_ROW_FILLER.fullmatch, others)):
        return False
    values, words = _tally(row, numeric)
    return not values and (words > 0 or all(map(_UNIT_ROW_FILLER.fullmatch, row)))
