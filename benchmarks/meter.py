"""Time and memory of a block of code."""

import time
from pathlib import Path

_STATUS = Path("/proc/self/status")


def _memory(key):
    """Bytes, on Linux. NaN elsewhere."""
    if not _STATUS.exists():
        return float("nan")
    return 1024 * int(next(line for line in _STATUS.read_text().splitlines() if line.startswith(key)).split()[1])


def peak_memory():
    """Of the whole process."""
    return _memory("VmHWM")


class Meter:
    """`bytes` is the peak of resident memory above its level at the start."""

    def __enter__(self):
        if _STATUS.exists():
            _STATUS.with_name("clear_refs").write_text("5")  # resets the peak
        self._memory, self._started = _memory("VmRSS"), time.perf_counter()
        return self

    def __exit__(self, *_):
        self.seconds, self.bytes = time.perf_counter() - self._started, _memory("VmHWM") - self._memory
