"""Set up the process for a command, run it, and show its error."""

import atexit
import gc
import os
import signal
import sys

from priorly.service.errors import PriorlyError, Unavailable
from priorly.service.processor import check_processor

_IMPORTS = {"import", "import-items", "import-users"}
_USE_POLARS = {*_IMPORTS, "export", "evaluate", "recommend"}


def main() -> None:
    command = sys.argv[1] if sys.argv[1:] else None
    # SIGTERM unwinds as Ctrl-C does, so that temporary files go and a training is not left hanging.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0 if command == "serve" else 128 + number))
    if command in _IMPORTS:
        _tune_for_import()
    from priorly.service.cli.app import app  # It loads NumPy, which reads its number of threads only then.

    try:
        if command in _USE_POLARS:
            check_processor()
        app()
    except (PriorlyError, OSError) as error:
        cause = f"\n{str(error.__cause__).strip()}" if type(error) is Unavailable and error.__cause__ else ""
        sys.exit(f"Error: {error}{cause}")


def _tune_for_import() -> None:
    """An import needs neither BLAS's threads nor frequent garbage collection, and both cost time."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000)
    # This spares the last collection, of objects that the end of the process frees anyway.
    atexit.register(gc.freeze)
