"""The one reading of a duration, for settings and requests."""

import re

_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def read_duration(value: object) -> object:
    """Text as seconds. Any other value is left for the caller to check as a number."""
    if not isinstance(value, str):
        return value
    if not (match := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([smhdw]?)\s*", value)):
        raise ValueError("give seconds, or a number with s, m, h, d or w, such as 15m")
    return float(match[1]) * _UNITS[match[2]]
