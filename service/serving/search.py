"""Find items by the words of their titles and ids, whatever the case and the accents."""

import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum
from threading import Lock

import numpy as np

from priorly.model.data import Bools
from priorly.service.serving.catalogue import Catalogue

_BLOCK = 2048
"""So many items share one text, which is searched in one call and made anew when one of them changes."""
_END = "\0"
"""Stands around each title and id. Neither can hold it."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_UNACCENTED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}
"""Letters that Unicode does not split into a plain one and an accent."""


class Closeness(IntEnum):
    """How an item matches. The closest come first."""

    EXACT = 0
    WHOLE_WORDS = 1
    PARTS_OF_WORDS = 2


def search_form(text: str) -> str:
    """Text as it is compared: in lower case, without accents, and with single spaces."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
        for letter, plain in _UNACCENTED.items():
            text = text.replace(letter, plain)
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.lower().split())


class _Phrase:
    def __init__(self, words: list[str]) -> None:
        self.words = sorted(set(words), key=len, reverse=True)
        self._exact = f"{_END}{' '.join(words)}{_END}"
        # The look behind follows the word, since `re` is far quicker with a pattern that starts with plain text.
        self._whole = {word: re.compile(r"{0}(?<!\w{0})(?!\w)".format(re.escape(word))) for word in self.words}

    def is_in(self, text: str) -> bool:
        return all(map(text.__contains__, self.words))

    def closeness(self, entry: str) -> Closeness | None:
        if not self.is_in(entry):
            return None
        if self._exact in entry:
            return Closeness.EXACT
        return Closeness.WHOLE_WORDS if self._is_whole_in(entry) else Closeness.PARTS_OF_WORDS

    def places(self, text: str, closeness: Closeness) -> list[int]:
        """Places in a block's text, with at least one in each entry that is so close."""
        if closeness is Closeness.EXACT:
            pattern = re.compile(f"{re.escape(self._exact[:-1])}(?={_END})")
        elif closeness is Closeness.PARTS_OF_WORDS:
            pattern = re.compile(re.escape(self._rarest(text)))
        elif self._is_whole_in(text):
            pattern = self._whole[self._rarest(text)]
        else:
            return []
        return [match.start() for match in pattern.finditer(text)]

    def _is_whole_in(self, text: str) -> bool:
        return all(pattern.search(text) for pattern in self._whole.values())

    def _rarest(self, text: str) -> str:
        """Of the longest few words, since counting each takes a pass over the text."""
        return min(self.words[:3], key=text.count)


class _Block:
    """The titles and ids of some items, as one text."""

    def __init__(self, first: int, titles: list[str | None], names: list[str]) -> None:
        self.first, self.source = first, (titles, names)
        entries = (f"{_END}{title or ''}{_END}{name}" for title, name in zip(titles, names, strict=True))
        self.text = search_form("".join(entries)) + _END
        self._starts = np.cumsum([len(part) + 1 for part in self.text.split(_END)])[::2] - 1

    def matches(self, phrase: _Phrase, closeness: Closeness, allowed: Bools) -> Iterator[int]:
        rows = np.unique(self._starts[:-1].searchsorted(phrase.places(self.text, closeness), "right") - 1)
        rows = rows[self.first + rows < len(allowed)]
        for row in rows[allowed[self.first + rows]].tolist():
            if phrase.closeness(self.text[self._starts[row] : self._starts[row + 1] + 1]) is closeness:
                yield self.first + row


class SearchIndex:
    """The catalogue's text in its search form. It is made by the first search, and kept up by later ones."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._revision: int | None = None
        self._blocks: dict[int, _Block] = {}

    def find(
        self, catalogue: Catalogue, text: str, allowed: Bools, after: tuple[int, int] = (0, 0)
    ) -> Iterator[tuple[int, int]]:
        """The closeness and the id of each allowed item that has all the words, in that order, beyond `after`."""
        later = allowed & (np.arange(len(allowed)) > after[1])
        if not (words := search_form(text.replace(_END, " ")).split()):
            yield from ((Closeness.EXACT, int(id_)) for id_ in np.flatnonzero(later))
            return
        phrase = _Phrase(words)
        blocks = [block for block in self._blocks_of(catalogue) if phrase.is_in(block.text)]
        for closeness in list(Closeness)[after[0] :]:
            for block in blocks:
                ids = block.matches(phrase, closeness, later if closeness == after[0] else allowed)
                yield from ((closeness, id_) for id_ in ids)

    def _blocks_of(self, catalogue: Catalogue) -> list[_Block]:
        with self._lock:
            if catalogue.revision != self._revision:
                for first in range(0, len(catalogue), _BLOCK):
                    span = slice(first, min(first + _BLOCK, len(catalogue)))
                    source = catalogue.titles[span], catalogue.names[span]
                    if first not in self._blocks or self._blocks[first].source != source:
                        self._blocks[first] = _Block(first, *source)
                self._revision = catalogue.revision
            return list(self._blocks.values())
