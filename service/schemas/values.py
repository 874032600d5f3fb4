"""Checks of times, titles and features, shared by the API and by files. Each check raises ValueError."""

import math
import re

from priorly.model.data.features import Value
from priorly.model.data.text import CONTROL_CHARACTER, quoted
from priorly.model.data.times import read_time
from priorly.service import limits

RESERVED_NAMES = frozenset({"item_id", "title", "hidden"})

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def parse_time(value: object) -> float:
    """Epoch seconds, from those or from ISO 8601. A time with no zone is UTC."""
    try:
        return read_time(value)
    except ValueError as error:
        raise ValueError(f"the time {quoted(value)} {error}") from None


def check_text(text: str, what: str, limit: int) -> str:
    if len(text) > limit:
        raise ValueError(f"{what} has at most {limit:,} characters, not {len(text):,}")
    if _UNSTORABLE.search(text):
        raise ValueError(f"{what} cannot hold a NUL character, and must be UTF-8")
    return text


def check_title(title: str) -> str:
    return check_text(title, "a title", limits.TITLE_LENGTH)


def check_feature_name(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError(f"{name!r} is a field of the item, not a feature: give it beside `features`")
    if not 1 <= len(name) <= limits.LABEL_LENGTH or CONTROL_CHARACTER.search(name):
        raise ValueError(f"a feature's name has 1 to {limits.LABEL_LENGTH} characters and no control character")
    return name


def check_feature(value: object) -> Value:
    """A feature's value as it is stored. True and false are the labels "true" and "false"."""
    if isinstance(value, str):
        return check_text(value, "a feature's text", limits.TEXT_LENGTH)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if not abs(value) < 1e100 or math.isnan(value):
            raise ValueError(f"a feature's number is finite and smaller than 1e100, not {quoted(value)}")
        return value
    if isinstance(value, list) and all(type(label) in (str, int) for label in value):
        if len(value) > limits.LABELS_PER_FEATURE:
            raise ValueError(f"a list has at most {limits.LABELS_PER_FEATURE:,} labels, not {len(value):,}")
        return [check_text(str(label), "a label", limits.LABEL_LENGTH) for label in value]
    raise ValueError(f"a feature is a number, a label, a list of labels or text, not {quoted(value)}")
