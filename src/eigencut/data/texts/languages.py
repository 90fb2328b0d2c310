"""Each text's language, as its stop words tell it. One language's filler is another's topic: "die", "war"."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import snowballstemmer
import stopwordsiso
from stop_words import safe_get_stop_words

_PROBED = 2_000
_LEAST_WORDS, _LEAST_SHARE = 2, 0.01  # A language is present if this share of texts has this many more hits.

# The lists have nouns and verbs that may well be a topic, and scikit-learn's has no contractions.
_TOPICAL = """
    amount back bill bottom call empty fill fire front full interest mill move name side system top
    cuenta empleo estado tiempo trabajo valor état valeur tempo trabalho время жизнь घर ส่ง
"""
_CHATTER = (
    "cannot did does doing dont cant im ive just hi hello thanks thank using use used want need like way"
)
_STEMMERS = {
    **{"ar": "arabic", "da": "danish", "de": "german", "el": "greek", "es": "spanish", "fi": "finnish"},
    **{"fr": "french", "hi": "hindi", "hu": "hungarian", "id": "indonesian", "it": "italian", "nl": "dutch"},
    **{"no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian", "sv": "swedish"},
    "tr": "turkish",
}


@cache
def _listed() -> dict[str, set[str]]:
    """English first, so that it wins a tie."""
    return {code: stopwordsiso.stopwords(code) for code in ["en", *sorted(stopwordsiso.langs() - {"en"})]}


@cache
def stop_words(language: str) -> frozenset[str]:
    """With the English ones, which turn up in every language."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # Slow to import.

    own = set() if language == "en" else _listed()[language]
    # Each list has strays, such as the Russian for "money", so where there are two, both must have the stem.
    if language not in ("zh", "ja", "ko") and (second := safe_get_stop_words(language)):
        stem = stemmer([language])
        stems = set(map(stem, second))
        own = {word for word in own if stem(word) in stems}
    return frozenset((own | ENGLISH_STOP_WORDS | set(_CHATTER.split())) - set(_TOPICAL.split()))


def languages_of(texts: Sequence[list[str]]) -> list[str]:
    """ISO 639-1 codes. A text can only be in a language that a fair share of the texts are in."""
    listed, probe = _listed(), list(map(_telling, texts[:: 1 + len(texts) // _PROBED]))
    hits = {code: [len(words & known) for words in probe] for code, known in listed.items()}
    present, best = list[str](), [0] * len(probe)
    # Related languages share many words, so each is judged by what it adds to those already found.
    while True:
        gains = {code: [x - y for x, y in zip(found, best, strict=True)] for code, found in hits.items()}
        code = max(gains, key=lambda code: sum(x for x in gains[code] if x > 0))
        if present and sum(x >= _LEAST_WORDS for x in gains[code]) <= _LEAST_SHARE * len(probe):
            break
        present.append(code)
        best = list(map(max, best, hits[code]))
    if len(present) == 1:
        return present * len(texts)
    present.sort(key=lambda code: code != "en")  # It wins a tie here too.
    return [max(present, key=lambda code: len(words & listed[code])) for words in map(_telling, texts)]


def _telling(words: list[str]) -> set[str]:
    """Some lists hold digits and the Latin alphabet, which tell nothing."""
    return {word for word in words if not (word.isascii() and (len(word) < 2 or word.isdigit()))}


def stemmer(languages: Sequence[str]) -> Callable[[str], str]:
    """For the commonest of these, so that "cancel" and "cancelled" are one word."""
    return snowballstemmer.stemmer(_STEMMERS.get(commonest(languages), "english")).stemWord


def commonest(languages: Sequence[str]) -> str:
    return Counter(languages or ["en"]).most_common(1)[0][0]
