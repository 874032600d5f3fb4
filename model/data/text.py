"""Text that comes from users: what it may not hold, and how a message quotes it."""

import re

CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
"""Also finds the surrogates that stand for bytes which are not UTF-8."""


def quoted(value: object) -> str:
    """A value as an error message shows it: short, and with nothing that a terminal or a log would act on."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
