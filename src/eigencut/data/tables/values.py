"""Numbers, dates and category names out of cells, as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from eigencut._core.errors import InputError
from eigencut._core.wording import option

_MISSING_WORDS = "na n/a n.a. n.a n/d nan nat null none nil missing unknown <na> \\n - -- --- – — ? ."
_SPREADSHEET_ERRORS = "#n/a #na #nv #div/0! #value! #ref! #name? #num! #null!"
MISSING = frozenset(["", *_MISSING_WORDS.split(), *_SPREADSHEET_ERRORS.split()])

_SYNONYMS = {"true": "yes", "false": "no"}
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY) )"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<minus>-)?"
    rf"(?P<unit> ?(?:%|{_CURRENCY}|°[CF]?|[kmc]?[gm]|ms|lbs?)| [^\W\d][\w/]{{0,7}})?(?(open)\))"
)
# The digits under each decimal mark, with or without thousands separators (Indian grouping included).
_DIGITS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
_YEAR_LAST = re.compile(r"(\d\d?(?=[/-]|\.\d\d?\.\d{4})|\d\d)([./-])(\d\d?)\2(\d{4}|\d\d)((?:[ T,].*)?)")
_YEAR_FIRST = re.compile(r"[12]\d{3}([./-])[01]?\d(?:\1\d\d?(?:[ T].*)?|(?<=-\d\d))")
_MONTH_NAME = re.compile(
    r"(?i)(?:[a-z]{3,9},? )?(?:\d\d?(?:st|nd|rd|th)?[ .-]*)?"
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]*[ .,-]+(?:\d\d?(?:st|nd|rd|th)?[ ,]+)?(?:\d{4}|\d\d)(?: .*)?"
)


def tidy(cell: object) -> str:
    """A cell's text in one Unicode form, with single spaces and plain minus signs."""
    text = str(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    return " ".join(text.split())


def fold(name: object) -> str:
    """The form in which two spellings of one name are equal."""
    return tidy(name).casefold()


def is_missing(cell: object) -> bool:
    return fold(cell) in MISSING


def readings(cell: object) -> tuple[dict[str, float], str]:
    """A cell's value under each decimal mark that can read it, and its unit. `1,234` has two values."""
    if isinstance(cell, Number):
        return dict.fromkeys(_DIGITS, float(cell)), ""  # type: ignore[arg-type]
    match = _NUMBER.fullmatch(tidy(cell))
    if not match:
        return {}, ""
    unit = ((match["currency"] or "") + (match["unit"] or "")).strip()
    negative = match["open"] or match["sign"] == "-" or match["inner_sign"] or match["minus"]
    factor = (-1 if negative else 1) / (100 if unit == "%" else 1)
    values = {}
    for mark, form in _DIGITS.items():
        if form.fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
            values[mark] = factor * float(digits + (match["exponent"] or ""))
    return values, unit


def is_number(cell: object) -> bool:
    return bool(readings(cell)[0])


def is_date(cell: object) -> bool:
    text = tidy(cell)
    return any(form.fullmatch(text) for form in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAME))


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark that most cells need, or None if none settles it."""
    return _commonest_mark(readings(cell)[0] for cell in cells)


def _commonest_mark(options: Iterable[dict[str, float]]) -> str | None:
    votes = Counter(next(iter(values)) for values in options if len(values) == 1)
    return votes.most_common(1)[0][0] if votes else None


@dataclass(frozen=True)
class Parsed:
    """A column as numbers. Missing and unreadable cells are NaN."""

    values: np.ndarray
    unreadable: np.ndarray
    decimal: str | None = None
    day_first: bool | None = None


def is_plain(dtype: Any) -> bool:
    """Whether such a column's values serve as numbers as they stand."""
    return isinstance(dtype, np.dtype) and dtype.kind in "if" and dtype.itemsize > 2


def without_markers(values: np.ndarray, missing: Collection[str]) -> np.ndarray:
    """NaN in place of the numbers that mean "missing"."""
    if not missing:
        return values
    return np.where(np.isin(values, pd.to_numeric(list(missing), errors="coerce")), np.nan, values)


def parse_numbers(column: pd.Series, decimal: str | None, missing: Collection[str] = ()) -> Parsed:
    """Read numbers. `decimal` settles `1,234` where the column's other cells do not."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy() if is_plain(column.dtype) else column.to_numpy(np.float64, na_value=np.nan)
        values = without_markers(values, missing)
    else:
        codes, cells = _distinct(column)
        present = np.flatnonzero([fold(cell) not in MISSING and fold(cell) not in missing for cell in cells])
        options = [readings(cells[index]) for index in present]
        decimal = _commonest_mark(values for values, _ in options) or decimal
        units = Counter(unit for values, unit in options if values and unit)
        usual = units.most_common(1)[0][0] if units else ""
        distinct = np.full(len(cells) + 1, np.nan)
        for index, (choices, unit) in zip(present, options, strict=True):
            if decimal is None and len(set(choices.values())) > 1:
                raise InputError(
                    f"{place(column, np.argmax(codes == index))} could be {choices['.']:g} or "
                    f"{choices[',']:g}. Give the decimal mark with "
                    f"{option(decimal='.')} or {option(decimal=',')}"
                )
            value = choices.get(decimal or ".", next(iter(choices.values()), np.inf))
            # Beside "12%", a bare 12 could be either 12% or 1200%.
            fits = unit == usual or (not unit and (usual != "%" or value == 0))
            distinct[index] = value if fits else np.inf
        values = distinct[codes]
    unreadable = np.isinf(values)
    return Parsed(np.where(unreadable, np.nan, values) if unreadable.any() else values, unreadable, decimal)


def parse_dates(column: pd.Series, day_first: bool | None, missing: Collection[str] = ()) -> Parsed:
    """Read dates as days since 1970. `day_first` settles 01/02/2024 where the other cells do not."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return Parsed(_days(pd.to_datetime(column, utc=True)), np.zeros(len(column), bool))
    codes, cells = _distinct(column)
    texts = [tidy(cell) for cell in cells]
    matches = {index: match for index, text in enumerate(texts) if (match := _YEAR_LAST.fullmatch(text))}
    first_high, second_high = (sum(int(match[part]) > 12 for match in matches.values()) for part in (1, 3))
    if first_high or second_high:
        day_first = first_high >= second_high
    for index, match in matches.items():
        if day_first is None and match[2] != "." and int(match[1]) != int(match[3]):
            raise InputError(
                f"{place(column, np.argmax(codes == index))} could have the day or the month first. Give "
                f"{option(day_first=True)} or {option(day_first=False)}, or leave the column out with "
                f"{option('drop')}."
            )
        day, month = (match[3], match[1]) if day_first is False else (match[1], match[3])
        century = "" if len(match[4]) == 4 else "19" if int(match[4]) > 68 else "20"
        texts[index] = f"{century}{match[4]}-{month:0>2}-{day:0>2}{match[5].lstrip(',')}"
    dated = pd.Series([text if is_date(text) else None for text in texts], dtype=object)
    days = _days(pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce"))
    if (rest := np.isnan(days) & dated.notna().to_numpy()).any():
        days[rest] = _days(pd.to_datetime(dated[rest], format="mixed", utc=True, errors="coerce"))
    present = np.array([fold(cell) not in MISSING and fold(cell) not in missing for cell in cells], bool)
    days[~present] = np.nan
    unreadable = np.append(np.isnan(days) & present, False)
    return Parsed(np.append(days, np.nan)[codes], unreadable[codes], day_first=day_first)


def category_names(column: pd.Series, missing: Collection[str] = ()) -> tuple[np.ndarray, list[str | None]]:
    """Each cell's place in a list of names, whatever their case and spacing. A null's is -1.

    Only blank cells and `missing` have the name None. "None" and "NA" are as often an answer or a region.
    """
    codes, cells = _distinct(column)
    names = (fold(as_text(cell)).rstrip(".") for cell in cells)
    return codes, [_SYNONYMS.get(name, name) if name and name not in missing else None for name in names]


def parse_categories(column: pd.Series, missing: Collection[str] = ()) -> pd.Categorical:
    codes, names = category_names(column, missing)
    kept = pd.Categorical(names)
    return pd.Categorical.from_codes(np.append(kept.codes, -1)[codes], kept.categories)


def as_text(cell: object) -> str:
    """A cell as a spreadsheet shows it: 3.0 is "3", and a missing value is blank."""
    if isinstance(cell, str):
        return cell
    if cell is None or pd.isna(cell) is True:
        return ""
    return str(int(cell)) if isinstance(cell, float | np.floating) and cell.is_integer() else str(cell)


def refuse_unreadable(typed: pd.Series, unreadable: np.ndarray, kind: str, remedy: str) -> None:
    if count := int(unreadable.sum()):
        others = f", nor are {count - 1:,} more" if count > 1 else ""
        what = "date" if kind == "date" else "finite number like the rest"
        raise InputError(f"{place(typed, unreadable.argmax())} is not a {what}{others}. {remedy}")


def place(column: pd.Series, position: Any) -> str:
    """A cell's value and whereabouts, to open a message with. The index holds the file's row numbers."""
    return f"{quoted(column.iloc[position])} in row {column.index[position]} of column {quoted(column.name)}"


def quoted(cell: object) -> str:
    text = as_text(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and a count of the rest."""
    texts = [str(name) for name in names]
    if len(texts) <= most:
        return ", ".join(texts)
    return f"{', '.join(texts[: most - 1])} and {len(texts) - most + 1:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's number among the distinct cells, or -1 for a null, so that each is parsed once."""
    is_numpy = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    codes, cells = pd.factorize(column.to_numpy()) if is_numpy else column.array.factorize()  # With no Index.
    return codes, cells.tolist()


def _days(moments: pd.Series) -> np.ndarray:
    since_1970 = moments.dt.tz_localize(None).to_numpy("datetime64[s]") - np.datetime64(0, "s")
    return since_1970 / np.timedelta64(1, "D")
