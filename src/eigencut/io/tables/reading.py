"""Choose a reader by a file's name, and put that name in front of whatever goes wrong."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigencut._core.errors import InputError, MissingExtraError
from eigencut.data.tables.table import KeepsText, RawTable
from eigencut.io.tables.delimited import read_delimited
from eigencut.io.tables.json_lines import read_json_lines
from eigencut.io.tables.layout import ReadOptions
from eigencut.io.tables.text import open_bytes

_KINDS = {
    ".npy": "array",
    ".npz": "array",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".mtx": "matrix market",
    ".mm": "matrix market",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
    ".gml": "GML",
    ".graphml": "GraphML",
    ".h5ad": "AnnData",
}
TABLES = ("text", "workbook", "parquet", "JSON Lines")
MATRICES, NETWORKS, CELLS = ("array", "matrix market"), ("GML", "GraphML"), ("AnnData", "10x")
_PACKED = (".mtx.gz", ".jsonl.gz", ".ndjson.gz", ".gml.gz", ".graphml.gz")
_AS_GRAPH = "Save the graph as GraphML, or as a list of edges."
# Text that would pass for a table, by how a line near its top starts. Suffixes such as .net say too little.
_OTHER_TEXTS = {
    r"\*(vertices\s+\d|network\b)": ("Pajek's", _AS_GRAPH),
    r"dl[\s,]+n[rcm]?\s*=?\s*\d+\s*([a-z]|$)": ("UCINET's DL", _AS_GRAPH),
    r"nodedef>": ("GDF", _AS_GRAPH),
    r"\*(node|tie) data\b": ("NetDraw's VNA", _AS_GRAPH),
    r'(strict +)?(di)?graph\b *("[^"\n]*"|\w*)\s*\{': ("Graphviz's DOT", _AS_GRAPH),
    r"p (edge|col|sp|max) \d+ \d+": ("DIMACS", _AS_GRAPH),
    r"LEDA\.GRAPH": ("LEDA's", _AS_GRAPH),
    r"\(tlp ": ("Tulip's", _AS_GRAPH),
    r"graph\s*\[\s": ("GML", "Name it .gml."),
    r"<graphml\b": ("GraphML", "Name it .graphml."),
    r"%%MatrixMarket": ("Matrix Market", "Name it .mtx."),
}
_UNREAD = {
    ".xls .xlsb .ods .numbers": "Save the sheet as .xlsx or CSV.",
    ".h5 .hdf5": "Save the table as CSV, Parquet or .jsonl. For cells, give an .h5ad or the 10x folder.",
    ".json .xml .mat .feather .pkl .pickle .pt": "Save the table as CSV, Parquet or .jsonl.",
    ".loom .rds .h5seurat": "Save the cells as .h5ad.",
    ".gexf .lgl .sif .metis .adjlist .cys .gephi .xgmml": _AS_GRAPH,
    ".arrow .ipc .orc .avro .sqlite .duckdb": "Save the table as CSV or Parquet.",
    ".zip .bz2 .xz .zst .7z .tar": "Unpack it first.",
    ".png .jpg .jpeg .tif .tiff .bmp .gif .webp .mp4 .mov .avi .mkv": "For pictures, use: eigencut segment",
}


def file_kind(path: Path) -> str:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz") if name.endswith(_PACKED) else name).suffix
    for suffixes, remedy in _UNREAD.items():
        if suffix in suffixes.split():
            raise InputError(f"{path}: {suffix} files are not read as tables. {remedy}")
    kind = _KINDS.get(suffix, "text")
    if tenx_matrices(path):
        return "10x"
    if path.is_dir() and (kind == "parquet" or any(path.rglob("*.parquet"))):
        return "parquet"
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}. Give a file.")
    return kind


def tenx_matrices(folder: Path) -> list[Path]:
    files = (file for end in ("", ".gz") for file in folder.glob(f"*matrix.mtx{end}"))
    return sorted(file for file in files if not file.name.startswith("."))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        raise type(error)(f"{path}: {error}") from None


@contextmanager
def decoding(path: Path, expected: str) -> Iterator[None]:
    """Report a library's failure to decode a file as damage. Libraries raise errors of every type for it."""
    with naming(path):
        if path.is_file() and not path.stat().st_size:
            raise InputError("The file is empty.")
        try:
            yield
        except (InputError, MissingExtraError, MemoryError, FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            raise InputError(f"The file is damaged, or is not {expected} ({error}).") from error


def read_table(path: Path, options: ReadOptions, keeps_text: KeepsText, *, ragged: bool = False) -> RawTable:
    """Read any of `TABLES`."""
    kind = file_kind(path)
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {options.decimal!r}.")
    if kind == "workbook":
        from eigencut.io.tables.workbook import read_workbook  # openpyxl is slow to import.

        with decoding(path, "an .xlsx workbook without a password"):
            return read_workbook(path, options)
    if kind == "parquet":
        from eigencut.io.tables.parquet import read_parquet

        with decoding(path, "Parquet"):
            return read_parquet(path, options)
    if kind == "JSON Lines":
        with decoding(path, kind):
            return read_json_lines(path, options)
    with decoding(path, "a text table"):
        if options.skip_rows is None:
            _refuse_other_text(path)
        return read_delimited(path, options, keeps_text, ragged=ragged)


def _refuse_other_text(path: Path) -> None:
    """Only the first line that is no comment counts, since a cell may hold anything."""
    with open_bytes(path) as file:
        top = file.read(2**14).decode("ascii", "ignore").replace("\0", "").replace("\r", "\n")
    preamble = r"(?:\s*+(?:[%#]|//|/\*|c\b|<[?!]|Creator |Version ).*\n)*?\s*+"
    for start, (name, remedy) in _OTHER_TEXTS.items():
        if re.match(preamble + start, top, re.I | re.M):
            raise InputError(f"This is {name} format, which is not read as a table. {remedy}")
