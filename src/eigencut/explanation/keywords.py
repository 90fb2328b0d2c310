"""The words and phrases that set each group of texts apart, by class-based tf-idf."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from eigencut.data.texts.languages import languages_of, stemmer
from eigencut.data.texts.words import as_written, terms_of, words_of
from eigencut.explanation.groups import membership

_KEYWORDS, _CANDIDATES = 10, 40
_LIFT = 1.5  # A keyword is this many times as common in its group as elsewhere, in any language.
_FALSE_DISCOVERIES = 0.05
_PHRASE_SHARE = 0.6  # A phrase replaces a word that it holds this often.


class Vocabulary:
    """Which texts hold which terms."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

        self.holds, self.terms = sp.csr_array((len(texts), 0)), np.empty(0, object)
        words = list(map(words_of, texts))
        languages = languages_of(words)
        self._stem = cache(stemmer(languages))
        counter = CountVectorizer(
            analyzer=lambda pair: terms_of(*pair), binary=True, min_df=2, dtype=np.float32
        )
        with suppress(ValueError):  # No two texts share a word.
            self.holds = sp.csr_array(counter.fit_transform(zip(words, languages, strict=True)))
            self.terms = counter.get_feature_names_out()

    def keywords(
        self, codes: np.ndarray, weights: np.ndarray, parents: np.ndarray, fewest: int = 0
    ) -> list[list[str]]:
        """Each group's best terms, by their share of its texts × log(1 + terms in a group / all uses).

        They are more common in the group than in the others of its parent, and by more than chance.
        Each is in two of the group's texts at least, and in `fewest`.
        """
        count = len(parents)
        uses, sizes = membership(codes, count, weights) @ self.holds, np.bincount(codes, weights, count)
        totals = uses.sum(axis=0)
        rarity = np.log1p(totals.sum() / count / np.maximum(totals, 1))
        around = membership(parents, parents.max() + 1) @ uses
        others = np.bincount(parents, sizes)[parents] - sizes
        # Chance goes by the texts that were read, however many each stands for.
        seen, n_texts = membership(codes, count) @ self.holds, np.bincount(codes, minlength=count)
        seen_around = membership(parents, parents.max() + 1) @ seen
        for table in (uses, seen):  # So that their entries line up.
            table.sort_indices()
        shares = n_texts / np.bincount(parents, n_texts)[parents]
        found: list[list[str]] = [[] for _ in parents]
        for parent in np.unique(parents):
            all_uses, everywhere = around[[parent]].toarray()[0], seen_around[[parent]].toarray()[0]
            at_least = np.bincount(everywhere.astype(np.int64))[::-1].cumsum()[::-1]
            for group in np.flatnonzero(parents == parent):
                row = slice(*uses.indptr[group : group + 2])
                terms, inside, here = uses.indices[row], uses.data[row], seen.data[row]
                telling = inside * others[group] >= _LIFT * (all_uses[terms] - inside) * sizes[group]
                if others[group]:
                    telling &= _beyond_chance(here, everywhere[terms], at_least, shares[group])
                telling &= here >= max(2, fewest)
                terms, inside = terms[telling], inside[telling]
                best = np.lexsort((terms, -inside * rarity[terms]))[:_CANDIDATES]
                candidates = dict(zip(self.terms[terms[best]], inside[best], strict=True))
                found[group] = list(map(as_written, _without_repeats(candidates, self._stem)))
        return found


def _beyond_chance(inside: np.ndarray, uses: np.ndarray, at_least: np.ndarray, share: float) -> np.ndarray:
    """Which terms have more of their `uses` `inside` a group than its `share` of the texts explains.

    Binomial tests, with Benjamini and Hochberg's allowance for their number. As in Tarone's, a term counts
    towards that number only where it is common enough to do as well, which most words are not.
    `at_least[n]` terms are used n times or more.
    """
    # Most terms have the same few counts.
    cases, places = np.unique(inside.astype(np.int64) << 32 | uses.astype(np.int64), return_inverse=True)
    chances = bdtrc((cases >> 32) - 1, cases & 0xFFFFFFFF, share)[places]
    ordered = np.sort(chances)
    needed = np.ceil(np.log(np.maximum(ordered, 1e-300)) / np.log(share) - 1e-6)
    rivals = at_least[np.clip(needed, 0, len(at_least) - 1).astype(np.int64)] if len(ordered) else 0
    ranks = np.arange(1, len(ordered) + 1)
    passed = ordered[ordered * np.maximum(rivals, ranks) <= _FALSE_DISCOVERIES * ranks]
    return chances <= passed.max(initial=-1)


def _without_repeats(uses: dict[str, float], stem: Callable[[str], str]) -> list[str]:
    """The best terms that each bring a new word. A phrase stands in for a word that is rare outside it."""
    chosen: list[str] = []
    said: set[str] = set()
    pairs = {term: term.split() for term in uses if " " in term}
    for term, count in uses.items():
        if stem(term) in said:
            continue
        best = next((x for x in pairs if term in pairs[x] and uses[x] >= _PHRASE_SHARE * count), term)
        words = set(map(stem, best.split()))
        if not words <= said:
            chosen.append(best)
            said |= words
        if len(chosen) == _KEYWORDS:
            break
    return chosen
