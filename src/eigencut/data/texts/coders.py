"""From texts to unit vectors on their leading axes. Those hold the topics, and the rest mostly wording."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from eigencut._core import progress
from eigencut._core.errors import InputError
from eigencut.data.tables.values import as_text, counted, tidy
from eigencut.data.texts import sentence_models

TFIDF = "tfidf"
_MOST_CHARACTERS = 20_000
_FEWEST_AXES, _MOST_AXES = 16, 100
# An axis counts if its variance is this many times that of a typical one, the median or this one.
_TYPICAL_RANK, _OF_SENTENCES, _OF_WORDS = 192, 6, 4
_JUDGED_TEXTS, _MOST_WORDS = 50_000, 50_000
_PROBE = "The quick brown fox asks about a late parcel."


class Distinct(NamedTuple):
    texts: list[str]  # None is blank.
    places: np.ndarray  # Each row's, or −1.
    are_cut: np.ndarray

    @classmethod
    def of(cls, cells: pd.DataFrame) -> Self:
        whole = [tidy(as_text(cell)).encode(errors="replace").decode() for cell in cells.iloc[:, 0].tolist()]
        places, texts = pd.factorize(np.array([text or None for text in whole], object))
        are_cut = np.array([len(text) > _MOST_CHARACTERS for text in texts], bool)
        return cls([text[:_MOST_CHARACTERS] for text in texts], places, are_cut)

    def tell(self, chosen: np.ndarray, note: str) -> None:
        """With the number of rows whose text is `chosen`."""
        if count := int(np.append(chosen, False)[self.places].sum()):
            progress.choice(note.format(counted(count, "text")))

    def rows(self, vectors: np.ndarray) -> np.ndarray:
        """Unit vectors. Texts with none get a last axis to themselves, or they would lie near all others."""
        if blanks := int(np.sum(self.places < 0)):
            progress.choice(f"Found {counted(blanks, 'blank text')}. Blank texts count as equal rows.")
        self.tell(self.are_cut, f"Read only the start of {{}} of over {_MOST_CHARACTERS:,} characters.")
        vectors = np.pad(vectors.astype(np.float32), ((0, 1), (0, 1)))
        vectors[np.linalg.norm(vectors, axis=1) < 1e-6, -1] = 1
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[self.places]


@dataclass(frozen=True, eq=False)
class Sentences:
    n_columns: ClassVar[int] = 1
    model: str  # A name or a folder.
    probe: np.ndarray  # Its vector of one text, by which it is known again.
    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit_transform(cls, texts: Distinct, name: str, n_axes: int | None) -> tuple[np.ndarray, Self]:
        model = sentence_models.fetch(name)
        vectors = _embedded(model, texts)
        some = vectors[:: -(-len(vectors) // _JUDGED_TEXTS)].astype(np.float64)
        centre = some.mean(axis=0)
        variances, axes = (x[..., ::-1] for x in np.linalg.eigh((some - centre).T @ (some - centre)))
        if variances[0] < 1e-10:
            raise InputError("The model reads all these texts as the same, so there is nothing to cluster.")
        count = _count(variances, min(some.shape), _OF_SENTENCES, n_axes)
        # Half whitened, or the first axes, which part broad themes, would drown the topics within them.
        axes = (axes[:, :count] * (variances[:count] / variances[0]) ** -0.25).astype(np.float32)
        coder = cls(name, _probed(model), centre.astype(np.float32), axes)
        return texts.rows((vectors - coder.centre) @ axes), coder

    @property
    def width(self) -> int:
        return self.axes.shape[1] + 1

    def __call__(self, cells: pd.DataFrame) -> np.ndarray:
        model, texts = sentence_models.opened(self.model), Distinct.of(cells)
        if (probe := _probed(model)).shape != self.probe.shape or probe @ self.probe < 0.999:
            raise InputError(f"The sentence model {self.model!r} is not the one that these were fitted with.")
        vectors = _embedded(model, texts) if texts.texts else self.centre[None][:0]
        return texts.rows((vectors - self.centre) @ self.axes)


@dataclass(frozen=True, eq=False)
class Words:
    """Tf-idf of the stems that are no stop words, and latent semantic analysis."""

    n_columns: ClassVar[int] = 1
    model: ClassVar[str] = TFIDF
    language: str  # The stemmer's.
    stems: tuple[str, ...]
    axes: np.ndarray  # With each stem's rarity in them.

    @classmethod
    def fit_transform(cls, texts: Distinct, n_axes: int | None) -> tuple[np.ndarray, Self]:
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        from eigencut.data.texts.languages import commonest, languages_of, stemmer, stop_words

        with progress.stage("counting words"):
            words = _words(texts.texts[:: -(-len(texts.texts) // _JUDGED_TEXTS)])
            languages = languages_of(words)
            stem = cache(stemmer(languages))
            stems = [
                [
                    stem(word)
                    for word in own
                    if len(word) > word.isascii() and word not in stop_words(language)
                ]
                for own, language in zip(words, languages, strict=True)
            ]
            # Among a handful of texts, even a word of one tells.
            counter = CountVectorizer(
                analyzer=list, min_df=1 + (len(stems) > _MOST_AXES), max_features=_MOST_WORDS
            )
            try:
                counts = counter.fit_transform(stems)
            except ValueError:
                raise InputError("The texts share no words, other than stop words.") from None
            weigher = TfidfTransformer(sublinear_tf=True).fit(counts)
            rank = min(max(_TYPICAL_RANK, n_axes or 0), *counts.shape)
            _, lengths, axes = randomized_svd(weigher.transform(counts), rank, n_iter=7, random_state=0)
            axes = axes[: _count(lengths**2, min(counts.shape), _OF_WORDS, n_axes)].T * weigher.idf_[:, None]
        coder = cls(commonest(languages), tuple(counter.get_feature_names_out()), axes.astype(np.float32))
        return coder._rows(texts), coder

    @property
    def width(self) -> int:
        return self.axes.shape[1] + 1

    def __call__(self, cells: pd.DataFrame) -> np.ndarray:
        return self._rows(Distinct.of(cells))

    def _rows(self, texts: Distinct) -> np.ndarray:
        from sklearn.feature_extraction.text import CountVectorizer

        from eigencut.data.texts.languages import stemmer

        stem = cache(stemmer([self.language]))
        counter = CountVectorizer(analyzer=lambda text: map(stem, _words([text])[0]), vocabulary=self.stems)
        with progress.stage("counting words"):
            counts = sp.csr_array(counter.transform(texts.texts), dtype=np.float32)
        counts.data = 1 + np.log(counts.data)
        texts.tell(
            np.diff(counts.indptr) == 0, "Found no word that other texts have in {}. They count as blank."
        )
        return texts.rows(counts @ self.axes)


def _words(texts: list[str]) -> list[list[str]]:
    from eigencut.data.texts.words import words_of  # Slow to import, and most runs have no text.

    return [words_of(text, _MOST_CHARACTERS) for text in texts]


def _embedded(model: Any, texts: Distinct) -> np.ndarray:
    vectors, are_long = sentence_models.embedded(model, texts.texts)
    texts.tell(are_long, "Read {} in up to eight pieces, being too long for the model at once.")
    return vectors


def _probed(model: Any) -> np.ndarray:
    return sentence_models.embedded(model, [_PROBE])[0][0]


def _count(variances: np.ndarray, rank: int, factor: float, wanted: int | None) -> int:
    """How many axes stand out from the typical one. `variances` fall."""
    variances = variances[variances > 1e-9 * variances[0]]
    typical = variances[min(_TYPICAL_RANK - 1, rank // 2, len(variances) - 1)]
    found = np.clip(np.sum(variances > factor * typical), _FEWEST_AXES, _MOST_AXES)
    return int(min(wanted or found, len(variances)))
