"""How many cores this process may really use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """Those that it may run on, or fewer under a container's CPU quota."""
    cores = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
    return min(cores, quota() or cores)


def quota(groups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int | None:
    """The tightest quota of this process's control group and those above it, in cores, rounded up."""
    sources = [[groups / "cpu.max"], [groups / "cpu/cpu.cfs_quota_us", groups / "cpu/cpu.cfs_period_us"]]
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            if line.startswith("0::/"):
                own = Path(line.removeprefix("0::/"))
                sources += [[groups / group / "cpu.max"] for group in (own, *own.parents)]
    quotas = []
    for files in sources:
        # With no quota, version 2 of control groups says "max", and version 1 says -1.
        with suppress(OSError, ValueError):
            allowed, period = map(int, " ".join(file.read_text() for file in files).split())
            if allowed > 0:
                quotas.append(math.ceil(allowed / period))
    return min(quotas, default=None)
