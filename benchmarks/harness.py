"""What the side-by-side benchmarks share: the data, the peers, and ways to time."""

import csv
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import psutil

from tests.deployment import PROGRAM, Deployment, Server

HERE = Path(__file__).parent


@dataclass(frozen=True)
class DataFolder:
    """A folder with train.csv and test.csv (user_id, item_id, rating), and perhaps items.csv."""

    folder: Path

    @cached_property
    def test(self) -> list[dict[str, str]]:
        with (self.folder / "test.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def table(self, part: str) -> pl.DataFrame:
        types = {"user_id": pl.String, "item_id": pl.String, "rating": pl.Float64}
        return pl.read_csv(self.folder / f"{part}.csv", schema_overrides=types)

    @cached_property
    def users(self) -> list[str]:
        return list(dict.fromkeys(row["user_id"] for row in self.test))

    @cached_property
    def scale(self) -> str:
        ratings = pl.concat(self.table(part)["rating"] for part in ("train", "test"))
        return f"--scale={ratings.min()}:{ratings.max()}"

    def pairs(self, start: int = 0) -> dict[str, Any]:
        """The body that asks for 10,000 test pairs."""
        return {
            "pairs": [{name: row[name] for name in ("user_id", "item_id")} for row in self.test[start : start + 10_000]]
        }

    def rmse(self, server: Server) -> float:
        predicted = [
            entry["rating"]
            for start in range(0, len(self.test), 10_000)
            for entry in server.call("POST", "/v1/predictions", self.pairs(start))["predictions"]
        ]
        return float(np.sqrt(np.mean((np.array([float(row["rating"]) for row in self.test]) - predicted) ** 2)))

    @contextmanager
    def imported(self, database_url: str | None = None, program: Path = PROGRAM) -> Iterator[Deployment]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Deployment(database_url or f"sqlite:///{folder}/db", folder, program) as deployment,
        ):
            deployment.run("import", self.folder / "train.csv", self.scale)
            if (self.folder / "items.csv").exists():
                deployment.run("import-items", self.folder / "items.csv")
            yield deployment


@dataclass(frozen=True)
class Peers:
    environment: Path
    name: str = "peers"
    """Of the script that runs them, and of the file that pins them."""

    @cached_property
    def bin(self) -> Path:
        """The folder of the peers' programs. They are installed on first use."""
        uv = Path(sys.executable).with_name("uv")
        subprocess.run(
            [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, self.environment], check=True
        )
        subprocess.run(
            [
                uv,
                "pip",
                "install",
                "--quiet",
                "--compile-bytecode",
                "--python",
                self.environment,
                "-r",
                HERE / f"{self.name}.txt",
            ],
            check=True,
        )
        return self.environment / "bin"

    def run(self, name: str, data: DataFolder, scratch: Path) -> Any:
        command = [self.bin / "python", HERE / f"{self.name}.py", name, data.folder, scratch]
        done = subprocess.run(command, capture_output=True, text=True, cwd=scratch)
        if done.returncode:
            raise RuntimeError(f"{name} failed: {done.stderr[-2000:]}")
        return json.loads(done.stdout.splitlines()[-1])


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost_of(deployment: Deployment, *arguments: object, meanwhile: Callable[[], object] = lambda: None) -> Cost:
    """A command's wall time and peak memory, from start to exit. `meanwhile` is called many times a second."""
    began, peak = time.perf_counter(), 0
    process = deployment.start(*arguments)
    watched = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, watched.memory_info().rss)
        meanwhile()
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(process.log.read_text())
    return Cost(time.perf_counter() - began, peak / 1e9)


def median_seconds(work: Callable[[int], object], times: int) -> float:
    """`work` is given the number of its turn, so that it can ask for something new each time."""
    taken = []
    for turn in range(times):
        began = time.perf_counter()
        work(turn)
        taken.append(time.perf_counter() - began)
    return float(np.median(taken))


class LoadResult(NamedTuple):
    per_second: float
    p50_ms: float
    p99_ms: float


_EACH_ONCE = """
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int, long *);")
local function now()
  local time = ffi.new("long[2]")
  ffi.C.clock_gettime(1, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end
local requests, sent, answered, began = {}, 0, 0, nil
function init(arguments)
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format(nil, path) end
end
function request() began = began or now(); sent = sent + 1; return requests[math.min(sent, #requests)] end
function response()
  answered = answered + 1
  if answered == #requests then print("rate", answered / (now() - began)); io.flush(); wrk.thread:stop() end
end
function done(summary, latency)
  local errors = summary.errors.status + summary.errors.timeout + summary.errors.connect
  print("figures", latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, errors)
end
"""


def run_load(port: int, paths: Iterable[str], *, connections: int = 8, key: str = "") -> LoadResult:
    """GET each path once from a server on loopback, with wrk."""
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "script.lua")).write_text(_EACH_ONCE)
        (listed := Path(folder, "paths")).write_text("\n".join(paths))
        options = ["-t1", f"-c{connections}", "-d300s", "-H", f"Authorization: Bearer {key}", "-s", script]
        command = ["wrk", *options, f"http://127.0.0.1:{port}", "--", listed]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            rate = next(line for line in wrk.stdout if line.startswith("rate"))
            wrk.send_signal(signal.SIGINT)
            *latencies, errors = map(float, re.findall(r"figures\t(.*)", wrk.stdout.read())[0].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests failed")
    return LoadResult(float(rate.split()[1]), *latencies)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [headers, ["---"] * len(headers), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)
