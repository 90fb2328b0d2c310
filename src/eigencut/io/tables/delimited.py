"""CSV, TSV and other text with one record a line."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pandas as pd

from eigencut._core import memory, progress
from eigencut._core.errors import InputError, TooLargeError
from eigencut._core.wording import advice, hint, option
from eigencut.data.tables.table import KeepsText, RawTable, column_names, without_extra_rows
from eigencut.data.tables.values import counted, decimal_mark, fold, is_number, listed
from eigencut.io import limits
from eigencut.io.tables.layout import ReadOptions, find_layout, is_comment
from eigencut.io.tables.text import find_encoding, open_text

# A tie goes to the earlier one, since "1,5;2,5" splits evenly at its commas too.
_WHOLE_LINES, _TITLE_LINES = "\x1f", 10  # A separator that no text has.
_SEPARATORS = "\t;|, "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ONE_NUMBER = re.compile(r"-?\d+(,\d+)?\n?")
_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 300, 1 << 19, 5_000
_COMMON_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "?"]


@dataclass(frozen=True)
class _Source:
    path: Path
    encoding: str
    sep: str = ","
    spaced: bool = False  # A space follows each separator.
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL

    def open(self) -> IO[str]:
        return open_text(self.path, self.encoding)

    def split(self, lines: Iterable[str], strict: bool = False) -> Any:
        if self.sep == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self.sep, skipinitialspace=self.spaced, quoting=self.quoting, strict=strict
        )


def read_delimited(
    path: Path, options: ReadOptions, keeps_text: KeepsText, *, ragged: bool = False
) -> RawTable:
    """Read a text table. `ragged` is for edge lists: rows may be short, and a doubtful header stays a row."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARACTERS))
    encoding = options.encoding or find_encoding(path)
    try:
        return _read(path, encoding, options, keeps_text, ragged)
    except UnicodeError:
        raise InputError(
            f"The text is not all in the encoding {encoding}. Give --encoding, or save the file as UTF-8."
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise _uneven(int(found[2]), int(found[3]), int(found[1])) from None
        if found := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise _open_quote(int(found[1]) + 1) from None
        raise InputError(f"This cannot be read as a table ({str(error).strip()}).") from None


def _read(path: Path, encoding: str, options: ReadOptions, keeps_text: KeepsText, ragged: bool) -> RawTable:
    lines = _top_lines(_Source(path, encoding), options.skip_rows or 0)
    source = _find_dialect(path, encoding, lines[options.skip_rows or 0 :], options.sep, options.prose)
    rows = list(source.split(lines))
    limits.check_table_shape(path, 0, max(map(len, rows), default=0))
    if rows and re.match('(?i)"?sep=', lines[0]):
        rows[0] = []
    layout = find_layout(rows, options, guess_header=not ragged)
    numbered = enumerate(rows[layout.first_row :], layout.first_row + 1)
    sample = {number: row for number, row in numbered if any(map(str.strip, row)) and not _is_remark(row)}
    if not sample:
        raise InputError("There is a header but no rows of data.")
    header, width = _fit_header(layout.header, sample, source.sep, ragged)
    names = column_names(header, width)
    body = list(sample.values())
    decimal = options.decimal or _find_decimal(body, source.sep)
    _require_memory(path, lines, width)

    plain = _plain_number(decimal)
    text = {
        column
        for column, name in enumerate(names)
        if keeps_text(name, column)
        or not all(plain.fullmatch(row[column]) for row in body if column < len(row))
    }
    # Room for every cell of the top rows, because pandas would cut a long first row short in silence.
    room = max(width, *map(len, rows[layout.first_row :]))
    frame = _parse(source, layout.first_row, room, text | set(range(width, room)), decimal)
    frame = _whole_rows(frame, source, width, ragged)
    frame.columns = pd.Index(names)
    if decimal == ",":
        progress.choice(f"Read the comma as the decimal mark{hint('decimal')}.")
    return RawTable(
        frame if ragged else without_extra_rows(frame, decimal),
        header is not None,
        decimal,
        options.day_first,
        rereads=("sep", "header"),
    )


def _top_lines(source: _Source, skipped: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with source.open() as file:
        for line in islice(
            iter(lambda: file.readline(limits.MAX_LINE_CHARACTERS), ""), skipped + _SAMPLE_ROWS
        ):
            if len(line) == limits.MAX_LINE_CHARACTERS:
                raise TooLargeError(f"Line {len(lines) + 1} is past the limit of {len(line):,} characters.")
            lines.append(line)
            size += len(line)
            if size > _SAMPLE_CHARACTERS and len(lines) > skipped + 12:
                break
    if sum(len(re.findall(r"[\x00-\x08]", line)) for line in lines) > size / 100 + 5:
        raise InputError("This is not a text table. If it is text, give --encoding.")
    return lines


def _find_dialect(path: Path, encoding: str, lines: list[str], sep: str | None, prose: str | None) -> _Source:
    """The separator under which most lines have one width. csv.Sniffer fails on titles and decimal commas."""
    if sep is None and lines and (declared := re.fullmatch(r'(?i)"?sep=(.)"?\n', lines[0])):
        sep = declared[1]
    sep = _SEPARATOR_NAMES.get(sep.lower(), sep) if sep else None
    if sep is not None and (len(sep) != 1 or sep in '"\n\r'):
        raise InputError(f"--sep takes one character, or 'tab' or 'space', not {sep!r}.")
    lines = [line for line in lines if line.strip() and not is_comment(line)] or lines

    def evenness(candidate: str) -> float:
        rows = _Source(path, encoding, candidate, spaced=True).split(lines)
        widths = Counter(len(row) for row in rows)
        share = max((count for width, count in widths.items() if width > 1), default=0) / max(
            widths.total(), 1
        )
        # Spaces also come inside names, so they separate only where nothing else does.
        return min(share, 0.3) * (share > 0.5) if candidate == " " else share

    if sep is None and lines[1:] and "," not in lines[0] and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        sep = ";"  # One named column, whose commas are decimal.
    if sep is None and prose is not None:
        is_alone = any(fold(line.strip().strip('"')) == fold(prose) for line in lines[:_TITLE_LINES])
        if is_alone or (
            prose == "1" and ".txt" in path.suffixes and not all("\t" in x for x in lines if x.strip())
        ):
            # In plain text a quotation mark is part of its line, and joins no others to it.
            is_plain = ".txt" in path.suffixes and f'"{fold(prose)}"' not in map(fold, lines[:_TITLE_LINES])
            return _Source(
                path, encoding, _WHOLE_LINES, quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL
            )
    if sep is None:
        sep = max((x for x in _SEPARATORS if prose is None or x != " "), key=evenness)
        sep = sep if evenness(sep) > 0.25 else ","
    padded = sum(line.count(sep + " ") for line in lines) > 0.8 * sum(line.count(sep) for line in lines)
    return _Source(path, encoding, sep, spaced=padded or sep == " ")


def _is_remark(row: list[str]) -> bool:
    return is_comment(row[0]) and not any(map(is_number, row[1:]))


def _fit_header(
    header: list[str] | None, sample: dict[int, list[str]], sep: str, ragged: bool
) -> tuple[list[str] | None, int]:
    """The header as it lines up with the data, and the table's width."""
    lengths = Counter(map(len, sample.values()))
    usual = max(lengths) if ragged else lengths.most_common(1)[0][0]
    if header is None:
        return None, usual
    if sep == " " and header[0] in ("#", "%") and len(header) == usual + 1:
        return header[1:], usual
    if sep != "," and len(header) == usual - 1 and all(row[-1].strip() for row in sample.values()):
        return ["", *header], usual  # R leaves its row names without a heading.
    while len(header) > usual and not header[-1]:
        header = header[:-1]
    return header, len(header)


def _find_decimal(body: list[list[str]], sep: str) -> str | None:
    """The file's decimal mark, or None where a wrong guess would put a column's values out of order."""
    sample = list(islice((cell for row in body for cell in row if "." in cell or "," in cell), _SAMPLE_CELLS))
    if mark := decimal_mark(sample):
        return mark
    doubtful = set(filter(is_number, sample))  # Such as 1.234, where 987 may stand beside it.
    if sep == "," or not doubtful:
        return "."
    for column in zip_longest(*body, fillvalue=""):
        if doubtful.intersection(column) and any(cell.strip(" -").isdigit() for cell in column):
            return None
    marks = {"," if "," in cell else "." for cell in doubtful}
    if marks == {"."} and sep == ";":
        progress.choice(f"Read the point in {min(doubtful)} as the decimal mark{hint('decimal')}.")
    return marks.pop() if len(marks) == 1 else None


def _plain_number(decimal: str | None) -> re.Pattern[str]:
    """Cells that pandas reads as we would. Digits with a leading zero, or too many, may be codes."""
    fraction = rf"|\d*[{decimal}]\d+" if decimal else ""
    number = rf"-?(?:0|[1-9]\d{{0,14}}{fraction})(?:[eE][-+]?\d+)?"
    return re.compile(rf" *{number} *|{'|'.join(map(re.escape, _COMMON_MISSING))}| +")


def _require_memory(path: Path, lines: list[str], width: int) -> None:
    n_rows = int(path.stat().st_size / np.mean([len(line) for line in lines[len(lines) // 2 :]]))
    limits.check_table_shape(path, n_rows, width)
    remedy = "Save it as .npy or Parquet, which are read in blocks."
    memory.require(16 * n_rows * width, f"Reading about {n_rows:,} rows of {width:,} columns", remedy)


def _parse(source: _Source, first_row: int, width: int, text: set[int], decimal: str | None) -> pd.DataFrame:
    """Every record, blank ones too, with plain numbers parsed by pandas and the rest left as typed."""

    def read(as_text: set[int], only: list[int] | None = None) -> pd.DataFrame:
        with source.open() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            for _ in islice(source.split(file), first_row):
                pass
            return pd.read_csv(
                file,
                sep=r"\s+" if source.sep == " " else source.sep,
                skipinitialspace=source.spaced,
                quoting=source.quoting,
                decimal="." if decimal in (None, source.sep) else decimal,
                header=None,
                names=range(width),
                index_col=False,
                usecols=only,
                dtype=dict.fromkeys(as_text, object),
                keep_default_na=False,
                na_values={column: _COMMON_MISSING for column in range(width) if column not in as_text},
                skip_blank_lines=False,
            )

    try:
        frame = read(text)
    except pd.errors.ParserError as error:  # pandas counts from the first row that it was given.
        shifted = re.sub(r"(?<=line )\d+|(?<=row )\d+", lambda n: str(int(n[0]) + first_row), str(error))
        raise pd.errors.ParserError(shifted) from None
    kinds = enumerate(frame.dtypes)
    if mixed := [column for column, dtype in kinds if column not in text and dtype.kind not in "iuf"]:
        frame[mixed] = read(set(mixed), mixed)
    frame.index = pd.RangeIndex(first_row + 1, first_row + 1 + len(frame))
    return frame


def _whole_rows(frame: pd.DataFrame, source: _Source, width: int, ragged: bool) -> pd.DataFrame:
    """Drop blank rows and remarks, and refuse rows of another width, which pandas pads without a word."""

    def is_blank(column: pd.Series) -> np.ndarray:
        return (column.isin(["", " ", np.nan]) if column.dtype == object else column.isna()).to_numpy()

    suspect = is_blank(frame[width - 1]) | (width == 1 and frame[0].dtype == object)
    for column in range(width, frame.shape[1]):
        suspect |= ~is_blank(frame[column])
    records = _records(source, set(frame.index[suspect]), frame.index[0], frame.index[-1])
    blank = {number for number, row in records.items() if not any(map(str.strip, row))}
    remarks = {n for n, row in records.items() if n not in blank and len(row) != width and is_comment(row[0])}
    for number in reversed(frame.index[-20:]):  # A phrase on a line of its own closes many exports.
        row = records.get(number, [])
        if width > 1 and not ragged and len(row) == 1 and " " in row[0].strip():
            remarks.add(number)
        elif number not in blank and number not in remarks:
            break
    for number, row in records.items():
        uneven = any(map(str.strip, row[width:])) or (len(row) < width and not ragged)
        if uneven and number not in blank and number not in remarks:
            raise _uneven(number, len(row), width)
    if remarks:
        progress.choice(f"Skipped the remark in row {listed(sorted(remarks))}.")
    frame = frame.drop(index=list(blank | remarks)) if blank or remarks else frame
    if inner := [number for number in blank if len(frame) and number < frame.index[-1]]:
        progress.choice(f"Skipped {counted(len(inner), 'blank row')}.")
    return frame.iloc[:, :width]


def _records(source: _Source, wanted: set[int], first: int, last: int) -> dict[int, list[str]]:
    """The cells of a few records. Unless a cell spans lines, the other records need not be split."""
    lines, count = {}, 0
    with source.open() as file:
        for count, line in enumerate(file, 1):
            if count in wanted:
                lines[count] = line
    if count == last:
        return dict(zip(lines, source.split(lines.values()), strict=True))
    records, number = {}, first - 1
    with source.open() as file:
        for _ in islice(source.split(file), first - 1):
            pass
        try:
            for number, row in enumerate(source.split(file, strict=True), first):
                if number in wanted:
                    records[number] = row
        except csv.Error:
            raise _open_quote(number + 1) from None
    return records


def _uneven(number: int, count: int, width: int) -> InputError:
    cause = (
        "A value that holds the separator, such as 1,5, must be in quotes."
        if count > width
        else "Add the missing separators, or delete the row if it was cut short."
    )
    cause += advice(f" If the table was misjudged, give {option('sep', 'skip_rows')}.")
    return InputError(f"Row {number} has {counted(count, 'value')} where the table has {width:,}. {cause}")


def _open_quote(number: int) -> InputError:
    return InputError(
        f'A quotation mark (") in row {number} is not closed, and would swallow the rows below.'
    )
