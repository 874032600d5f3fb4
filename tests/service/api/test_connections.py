"""Slow clients, and too many of them."""

import resource
import socket
import time
from contextlib import ExitStack, suppress

import pytest

from priorly.service import limits
from tests.deployment import Deployment, wait_for

TIMEOUT = 0.4


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    with Deployment(f"sqlite:///{folder}/priorly.db", folder) as deployment:
        server = deployment.serve("--no-worker", client_timeout=TIMEOUT)
        items = [{"item_id": n, "features": {"plot": "word " * 8_000}} for n in range(100)]
        server.call("POST", "/v1/items", {"items": items})
        yield server


def connect(server, sent=b""):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
    connection.settimeout(20)
    connection.connect((server.base_url.host, server.base_url.port))
    connection.sendall(sent)
    return connection


def head(server, line, length=0):
    key = server.headers["authorization"]
    return f"{line} HTTP/1.1\r\nHost: test\r\nAuthorization: {key}\r\nContent-Length: {length}\r\n\r\n".encode()


def rest(connection):
    """All that comes until the server closes the connection. Raises TimeoutError if it does not."""
    received = bytearray()
    with connection, suppress(ConnectionError):
        while piece := connection.recv(2**16):
            received += piece
    return received


def test_silent_and_unfinished_requests_are_closed_and_logged(server):
    silent, headless = connect(server), connect(server, b"GET /healthz HTTP/1.1\r\nHo")
    bodiless = connect(server, head(server, "POST /v1/ratings", 100) + b"{")
    after_one = connect(server, head(server, "GET /healthz"))
    assert b" 200 " in after_one.recv(1_000)
    after_one.sendall(b"\r\n")
    assert rest(silent) == rest(headless) == b""
    assert b"HTTP" not in rest(after_one)
    answer = rest(bodiless)
    assert answer.startswith(b"HTTP/1.1 408 ")
    assert b"urn:priorly:too-slow" in answer
    assert "its body made no progress" in server.process.log.read_text()


@pytest.mark.parametrize("part", ["headers", "body", "refused body"])
def test_a_byte_now_and_then_is_no_progress(server, part):
    path = "/v1/nothing" if part == "refused body" else "/v1/ratings"
    start = b"GET /healthz HTTP/1.1\r\nX: " if part == "headers" else head(server, f"POST {path}", 10_000)

    def drip(connection):
        for _ in range(400):
            connection.sendall(b" ")
            time.sleep(0.05)

    with connect(server, start) as connection, pytest.raises(ConnectionError):
        drip(connection)


def test_slow_but_steady_clients_and_idle_connections_are_served(server):
    with (
        connect(server, head(server, "GET /healthz")) as idle,
        connect(server, head(server, "POST /v1/ratings", 12 * 8_192 + 14)) as upload,
        connect(server, head(server, "GET /v1/items")) as download,
    ):
        received = 0
        for step in range(1, 13):
            upload.sendall(b" " * 8_192)
            while received < step * 330_000:
                piece = download.recv(2**16)
                assert piece
                received += len(piece)
            time.sleep(TIMEOUT / 5)
        upload.sendall(b'{"ratings":[]}')
        assert b" 200 " in upload.recv(1_000)
        idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        assert rest(idle).count(b" 200 ") == 2


def test_stalled_downloads_are_cut_off_and_make_room_for_others(server):
    stalled = [connect(server, head(server, "GET /v1/admin/exports/items")) for _ in range(4)]
    assert all(b" 200 " in connection.recv(100) for connection in stalled)
    wait_for(lambda: server.get("/v1/admin/exports/ratings").status_code == 200, 20)
    time.sleep(2 * TIMEOUT)  # It may have been another that was cut off, and reading would let this one go on.
    assert len(rest(stalled[0])) < 4_000_000
    for connection in stalled:
        connection.close()


def test_a_refusal_reaches_a_client_that_is_still_sending_and_asked_to_close(server):
    size = 20 * 2**20
    start = head(server, "POST /v1/admin/imports/ratings?no_such=1", size)
    with connect(server, start.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)) as connection:
        connection.sendall(b" " * size)
        assert b" 422 " in rest(connection)


def test_a_head_has_limits(server):
    def answer(headers):
        with connect(server) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n" + headers)
            return connection.recv(100)

    assert b" 200 " in answer(b"X: 1\r\n" * (limits.HEADERS - 1) + b"\r\n")
    assert b" 400 " in answer(b"X: 1\r\n" * limits.HEADERS + b"\r\n")
    assert b" 200 " in answer(b"X: " + b"1" * (limits.HEAD_BYTES - 40) + b"\r\n\r\n")
    assert b" 413 " in answer(b"X: " + b"1" * limits.HEAD_BYTES)
    chunked = head(server, "POST /v1/ratings").replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
    with connect(server, chunked + b"0\r\nX: ") as connection:
        with suppress(ConnectionError):
            connection.sendall(b"1" * 8 * limits.HEAD_BYTES)
        assert b" 408 " not in rest(connection)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_idle_connections_make_room_when_files_run_short(server):
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    with ExitStack() as stack:
        for _ in range(300):
            assert b" 200 " in stack.enter_context(connect(server, head(server, "GET /healthz"))).recv(1_000)
    assert "too many connections" in server.process.log.read_text()
