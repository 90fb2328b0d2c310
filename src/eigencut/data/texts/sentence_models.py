"""Pretrained sentence models, through sentence-transformers. None of a model's own code is ever run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from eigencut._core import progress
from eigencut._core.blocks import row_blocks
from eigencut._core.device import current
from eigencut._core.errors import EigencutWarning, InputError, import_extra
from eigencut._core.wording import option

_BATCH, _DEVICE_BATCH, _BATCHES = 32, 128, 8
_MOST_PIECES = 8  # Of a text that is longer than the model reads at once.


def fetch(name: str) -> Any:
    """Open the model, and download it first if it is not here. Only for a name that the user gave."""
    try:
        return opened(name)
    except _Absent:
        if Path(name).is_absolute() or name.startswith("."):
            raise InputError(f"There is no folder {name!r} with a sentence model in it.") from None
    warnings.warn(
        f"Downloading the model {name} from Hugging Face, this once.", EigencutWarning, stacklevel=2
    )
    with progress.stage("downloading the model"):
        try:
            _load(name, is_local=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not get the model {name!r}: {_first_line(error)} Give another name or a folder, or "
                "tfidf, which downloads nothing."
            ) from error
    return opened(name)


class _Absent(InputError):
    pass


@lru_cache(maxsize=1)
def opened(name: str) -> Any:
    """From a folder or the cache, and never from the network."""
    with progress.stage("loading the model"):
        try:
            return _load(name, is_local=True)
        except (OSError, ValueError) as error:
            if Path(name).is_dir():
                raise InputError(
                    f"The folder {name!r} holds no usable model: {_first_line(error)}"
                ) from error
            raise _Absent(
                f"The sentence model {name!r} is not on this machine. To download it, or to give its folder, "
                f"name it with {option('text_model')} when you load the saved clusters."
            ) from error


def embedded(model: Any, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A unit vector for each text, and which were too long to read at once. Those are read in pieces."""
    room = (model.max_seq_length or 2**30) - 2
    order = np.argsort([len(text) for text in texts], kind="stable")  # Like lengths need little padding.
    parts, are_long = [], np.zeros(len(texts), bool)
    device = current()
    model, batch = (device.model(model), _DEVICE_BATCH) if device else (model, _BATCH)
    with progress.stage("embedding the texts"), device.working() if device else nullcontext():
        for block in row_blocks(len(texts), _BATCHES * batch):
            some = [texts[row] for row in order[block]]
            counts = np.array([-(-_length(model, text, room) // room) or 1 for text in some])
            pieces = [_pieces(*pair) for pair in zip(some, counts, strict=True)]
            vectors = model.encode(
                [piece for own in pieces for piece in own],
                batch_size=batch,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            sums = np.add.reduceat(vectors.astype(np.float32), np.cumsum([0, *map(len, pieces[:-1])]))
            parts.append(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12))
            are_long[order[block]] = counts > 1
            progress.listener().advance(block.stop, len(texts))
    return np.concatenate(parts)[np.argsort(order)], are_long


def _length(model: Any, text: str, room: int) -> int:
    """In tokens. A text of fewer bytes than there is room for need not be counted."""
    if len(text.encode()) <= room:
        return 1
    return len(model.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def _pieces(text: str, count: int) -> list[str]:
    size = -(-len(text) // count)
    return [text[start : start + size] for start in range(0, len(text), size)][:_MOST_PIECES]


def _load(name: str, is_local: bool) -> Any:
    library = import_extra("sentence_transformers", "text", 'Any model of texts but "tfidf"')
    with _without_bars():
        return library.SentenceTransformer(
            name, device="cpu", trust_remote_code=False, local_files_only=is_local
        )


@contextmanager
def _without_bars() -> Iterator[None]:
    """The library's progress bars would break into ours."""
    from transformers.utils import logging

    were_shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if were_shown:
            logging.enable_progress_bar()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
