"""Polars, which reads and writes files, dies without a word on a processor that lacks AVX2."""

import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from priorly.service.errors import Refused


@cache
def check_processor(description: Path = Path("/proc/cpuinfo")) -> None:
    """Call this before Polars is imported."""
    with suppress(OSError):
        # Only x86 processors have a line of this name.
        flags = re.search(r"^flags\s*:(.*)", description.read_text(), re.MULTILINE)
        if flags and "avx2" not in flags[1].split() and not find_spec("_polars_runtime_compat"):
            raise Refused("This processor lacks AVX2, so to work with files, run `pip install 'polars[rtcompat]'`.")
