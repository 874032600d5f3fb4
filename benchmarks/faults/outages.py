"""A network that drops and a disk that fills, for processes that the fault run has started."""

import asyncio
import subprocess
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from tests.postgres import free_port


class Relay:
    """Passes connections on to a port of loopback, until it is told to drop them."""

    def __init__(self, target: int) -> None:
        self.port, self._target, self._is_down = free_port(), target, False
        self._writers: set[asyncio.StreamWriter] = set()
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", self.port))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def drop(self, seconds: float) -> None:
        """Lose all that is sent for a while, and then break every connection."""

        def restore() -> None:
            for writer in self._writers:
                writer.transport.abort()
            self._is_down = False

        self._is_down = True
        time.sleep(seconds)
        self._loop.call_soon_threadsafe(restore)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        with suppress(OSError):
            while data := await reader.read(2**16):
                if not self._is_down:
                    writer.write(data)
                    await writer.drain()
        self._writers.discard(writer)
        writer.close()


def fill_disk(pids: Iterable[int], seconds: float, user: str | None = None) -> None:
    """For a while, these processes can write nothing past the first page of any file. No disk is really filled."""

    def limit(size: str) -> None:
        for pid in running:
            subprocess.run(["prlimit", f"--pid={pid}", f"--fsize={size}:"], user=user, capture_output=True)

    running = list(pids)
    limit("4096")
    time.sleep(seconds)
    limit("unlimited")
