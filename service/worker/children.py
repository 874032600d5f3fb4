"""Child processes that do not outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any


def _run(target: Callable[..., None], *arguments: Any) -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    # Ctrl-C reaches the whole process group; the parent decides what stops, and in what order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    target(*arguments)


def start_child(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """Run `target` in a new interpreter, which gets SIGTERM if this process dies."""
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(target, *arguments))
    process.start()
    return process
