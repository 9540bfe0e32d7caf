"""What this process may use, and refusing at once what could never fit in memory."""

import math
import os
from functools import cache
from pathlib import Path

from matfill.errors import InputError

_CGROUP = Path("/sys/fs/cgroup")  # where a container shows its quotas, in files of version 2 or of version 1


def _quota(*names: str) -> float:
    """The number in these files, or the ratio of two. It is infinite if they are absent, or say "max" or -1."""
    try:
        amount, *period = (float(word) for name in names for word in (_CGROUP / name).read_text().split())
    except OSError, ValueError:
        return math.inf
    return amount / math.prod(period) if amount > 0 else math.inf


@cache
def _cpu_quota() -> float:
    return min(_quota("cpu.max"), _quota("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def cores() -> int:
    """Those that this process may run on, as far as its container's quota allows."""
    return math.ceil(min(os.process_cpu_count() or 1, _cpu_quota()))


@cache
def _memory() -> float:
    import psutil  # which only a large input needs

    return min(psutil.virtual_memory().total, _quota("memory.max"), _quota("memory/memory.limit_in_bytes"))


def require_memory(size: float, what: str, advice: str = "") -> None:
    if size > 2**28 and size > _memory():
        message = f"{what} would need {size / 1e9:,.0f} GB of memory, and this machine has {_memory() / 1e9:,.0f} GB"
        raise InputError(f"{message}. {advice}" if advice else message)
