"""Run the API's processes, with a worker beside them."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn
from uvicorn.supervisors import Multiprocess

from priorly.service.errors import Invalid
from priorly.service.settings import Settings
from priorly.service.worker.children import start_child
from priorly.service.worker.loop import run_worker

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """Connections wait on this socket until the server takes them, so an address that was printed works at once."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise Invalid(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        # With megabytes waiting in the kernel, a slow download could not be told from a stalled one.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2**17)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _running_worker(settings: Settings) -> Iterator[None]:
    stopping = threading.Event()

    def keep_running() -> None:
        worker = start_child(run_worker, settings)
        while not stopping.wait(1):
            if not worker.is_alive():
                log.warning("the worker ended with the code %s, and is started again", worker.exitcode)
                # A start that fails, as for lack of memory, is tried again in the next round.
                with suppress(OSError):
                    worker = start_child(run_worker, settings)
        worker.terminate()
        worker.join(5)
        worker.kill()

    thread = threading.Thread(target=keep_running)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def run_server(settings: Settings, listener: socket.socket, *, processes: int, with_worker: bool) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in flight."""
    config = uvicorn.Config(
        "priorly.service.api.app:create_app",
        factory=True,
        workers=processes,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http="priorly.service.api.connections:GuardedProtocol",
        ws="none",
        lifespan="on",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
        timeout_worker_healthcheck=30,
    )
    with ExitStack() as stack:
        if with_worker:
            stack.enter_context(_running_worker(settings))
        if processes == 1:
            uvicorn.Server(config).run([listener])
        else:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="priorly-"))
            Multiprocess(config, sockets=[listener]).run()
