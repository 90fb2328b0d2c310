"""From a text in any script to its words, and to the terms that may become keywords."""

import sys
import unicodedata
from collections.abc import Iterator

import regex

from eigencut.data.texts.languages import stop_words

_PARTICLES = {"up", "out", "off", "down"}
_CONTRACTION = regex.compile(r"\w+n't|\w+'(?:m|re|ve|ll|d)")
_ELISION = regex.compile(r"^(?:[cdjlmnst]|\w*qu|\w{0,2}ll|un)'(?=\w\w)")  # "l'été", "dell'ordine"

# Chinese, Japanese, and the scripts from Thai to Burmese.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"  # This `\w` takes combining marks and joiners too.
# A word, a run of unspaced script, or a sign that ends a phrase.
_TOKEN = regex.compile(rf"(?V1)({_LETTERS}(?:['.]{_LETTERS})*(?:\+\+|#)?)|({_UNSPACED}+)|[^\s\-]")
_SPACE_WITHIN = regex.compile(rf"(?<={_UNSPACED}) (?={_UNSPACED})")
# One letter, a Japanese ending, a number, or what is left of an emoji. One Chinese character is a word.
_NO_WORD = regex.compile(r"\P{Han}|\p{Hiragana}{2}|[\d.\p{M}\p{Cf}]*")
# NFKC takes two Thai and Lao vowels apart, and lower case leaves a dot on a Turkish i.
_REPAIRS = {"’": "'", "\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3", "i\u0307": "i"}


def words_of(text: str, most_characters: int = 2000) -> list[str]:
    """In lower case, with an empty word wherever a sign ends a phrase."""
    plain = unicodedata.normalize("NFKC", text[:most_characters]).lower()
    for written, meant in _REPAIRS.items():
        plain = plain.replace(written, meant)
    words: list[str] = []
    for word, run in _TOKEN.findall(plain):
        if run:
            from icu4py.breakers import WordBreaker  # Its dictionaries are large, and most texts need none.

            words += WordBreaker(run, "und")
        else:
            words.append(sys.intern(word.removesuffix("'s")))
    return words


def terms_of(words: list[str], language: str) -> Iterator[str]:
    """The words that are no stop words, and pairs of them that stand side by side."""
    previous, empty = "", stop_words(language)
    for word in words:
        if "'" in word:
            word = "" if _CONTRACTION.fullmatch(word) else word
            word = _ELISION.sub("", word) if language in ("fr", "it", "ca") else word
        telling = bool(word) and word not in empty
        if previous and (telling or word in _PARTICLES):
            yield f"{previous} {word}"
        is_plain = len(word) > 2 and word.isalpha()  # Spares most words the pattern.
        previous = word if telling and (is_plain or not _NO_WORD.fullmatch(word)) else ""
        if previous:
            yield word
        elif word == "not":  # Alone it says nothing, but "not working" does.
            previous = word


def as_written(term: str) -> str:
    """Without the space between two words of a script that has none."""
    return _SPACE_WITHIN.sub("", term)
