"""What a user can say about a file, on the command line or in a query."""

import codecs
import re
from dataclasses import dataclass

from priorly.model.data import FeatureType, InteractionKind, Scale
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.service.errors import Invalid
from priorly.service.store.state import check_scale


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
    kind: str | None = None
    date_format: str | None = None
    restore: bool = False

    types: str | None = None
    hide_missing: bool = False

    over_http: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise Invalid(f"{self.flag('decimal')} is point or comma, not {quoted(self.decimal)}.")
        if self.kind not in (None, *(kinds := [kind.name.lower() for kind in InteractionKind])):
            raise Invalid(f"{self.flag('kind')} is one of {', '.join(kinds)}, not {quoted(self.kind)}.")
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
        except (LookupError, ValueError):
            raise Invalid(f"{quoted(self.encoding)} is no encoding: try {self.flag('encoding', 'cp1250')}.") from None

    def flag(self, name: str, value: str | None = None) -> str:
        """An option as the user would write it, on the command line or in a query, for use in a message."""
        if not self.over_http:
            return f"--{name.replace('_', '-')} {value or ''}".rstrip()
        if isinstance(getattr(self, name), bool):
            value = "true"
        return f"the parameter {name}={value}" if value else f"the parameter {name}"

    def new_scale(self) -> Scale | None:
        if self.scale is None:
            return None
        try:
            low, high = (float(end.replace(",", ".")) for end in self.scale.split(":"))
        except ValueError:
            raise Invalid(f"{quoted(self.scale)} is no scale: write {self.flag('scale', '1:5')}.") from None
        return check_scale(Scale(low, high))

    def kinds(self) -> dict[str, FeatureType]:
        """The types that were given for columns."""
        pairs = (pair.rpartition("=") for pair in self.types.split(",")) if self.types else ()
        try:
            return {name.strip(): FeatureType(kind.strip().lower()) for name, _, kind in pairs}
        except ValueError:
            example = self.flag("types", "size=label,tags=labels")
            raise Invalid(f"A column's type is one of {', '.join(FeatureType)}: write {example}.") from None
