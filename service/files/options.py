"""What a user can say about a file, on the command line or in a query."""

import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from priorly.model.data import FeatureType, InteractionKind, Scale
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.files.layouts.words import RATING, SKIP, normalise_word
from priorly.service.store.state import check_scale

_KINDS = tuple(kind.name.lower() for kind in InteractionKind)


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The options of an import, each as the user typed it. docs/importing.md describes them."""

    columns: str | None = None
    part: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    skip_bad: bool = False
    dry_run: bool = False

    scale: str | None = None
    user: str | None = None
    unrated: str | None = None
    from_scale: str | None = None
    kind: str | None = None
    kinds: str | None = None
    wide: bool = False
    date_format: str | None = None
    restore: bool = False

    types: str | None = None
    hide_missing: bool = False

    over_http: bool = False
    write_bad_rows: Callable[[Iterable[bytes]], None] | None = None
    """Is given all the bad rows as a CSV file, piece by piece."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise Invalid(f"{self.flag('decimal')} is point or comma, not {quoted(self.decimal)}.")
        if self.kind not in (None, *_KINDS):
            raise Invalid(f"{self.flag('kind')} is one of {', '.join(_KINDS)}, not {quoted(self.kind)}.")
        if self.kind and (self.from_scale or self.unrated):
            option = self.flag("from_scale" if self.from_scale else "unrated")
            raise Invalid(f"{self.flag('kind')} reads no ratings, so leave out {option}.")
        try:
            if self.user is not None:
                check_id(self.user)
        except ValueError as error:
            raise Invalid(f"{self.flag('user')}: {error}.") from None
        try:
            if self.encoding is not None:
                # Python's codecs also include ciphers and escapes, which no file is saved in.
                "a".encode(self.encoding)
                if re.search("escape|utf-7|idna|punycode", codecs.lookup(self.encoding).name):
                    raise LookupError
        except LookupError, ValueError:
            raise Invalid(f"{quoted(self.encoding)} is no encoding: try {self.flag('encoding', 'cp1250')}.") from None

    def flag(self, name: str, value: str | None = None) -> str:
        """An option as the user would write it, on the command line or in a query, for use in a message."""
        if not self.over_http:
            return f"--{name.replace('_', '-')} {value or ''}".rstrip()
        if isinstance(getattr(self, name), bool):
            value = "true"
        return f"the parameter {name}={value}" if value else f"the parameter {name}"

    def command(self, what: str) -> str:
        """How to import `ratings`, `items` or `users`, for use in a message."""
        if self.over_http:
            return f"POST /v1/admin/imports/{what}"
        return "`priorly import`" if what == "ratings" else f"`priorly import-{what}`"

    def listing_bad_rows(self) -> str:
        return "the same request to this path plus /bad-rows" if self.over_http else "--bad-rows FILE"

    def new_scale(self) -> Scale | None:
        return self._scale("scale", self.scale)

    def file_scale(self) -> Scale | None:
        return self._scale("from_scale", self.from_scale)

    def _scale(self, option: str, text: str | None) -> Scale | None:
        if text is None:
            return None
        try:
            low, high = (float(end.replace(",", ".")) for end in text.split(":"))
        except ValueError:
            raise Invalid(f"{quoted(text)} is no scale: write {self.flag(option, '1:5')}.") from None
        return check_scale(Scale(low, high))

    def kind_words(self) -> dict[str, str]:
        """The meanings that were given for the words in a column of kinds."""
        pairs = [pair.rpartition("=") for pair in self.kinds.split(",")] if self.kinds else []
        words = {normalise_word(word): meaning.strip().lower() for word, _, meaning in pairs}
        if "" in words or not {*words.values()} <= {*_KINDS, RATING, SKIP}:
            example = self.flag("kinds", "buy=consumed,scroll=-")
            raise Invalid(f"A word means {', '.join(_KINDS)} or {RATING}, or {SKIP} to skip its rows: write {example}.")
        return words

    def feature_types(self) -> dict[str, FeatureType]:
        """The types that were given for columns."""
        pairs = (pair.rpartition("=") for pair in self.types.split(",")) if self.types else ()
        try:
            return {name.strip(): FeatureType(kind.strip().lower()) for name, _, kind in pairs}
        except ValueError:
            example = self.flag("types", "size=label,tags=labels")
            raise Invalid(f"A column's type is one of {', '.join(FeatureType)}: write {example}.") from None
