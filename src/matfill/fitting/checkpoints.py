"""Keeping a long fit's components in a file, so that it can go on after being killed."""

import time
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from matfill.archive import read_archive, record, write_archive
from matfill.engine.summary import Summary
from matfill.errors import InputError
from matfill.solvers.problem import Start

_SHARE = 0.05  # of the time, the most to spend on writing


@record("checkpoint", "fingerprint start")
@dataclass(frozen=True)
class Checkpoint:
    fingerprint: str
    start: Start


class Keeper:
    """`fingerprint` tells one fit from another, so that no fit resumes from, or overwrites, a stranger's file."""

    def __init__(self, path: Path, summary: Summary, settings: object) -> None:
        digests = [crc32(array.tobytes()) for array in (summary.count, summary.mean)]
        self.path, self.fingerprint, self.due = path, f"{digests} {settings}", 0.0

    def resumed(self) -> Start | None:
        if not self.path.exists():
            return None
        try:
            found = read_archive(self.path, (Checkpoint,), {})
        except InputError:
            found = None
        if found is None or found.fingerprint != self.fingerprint:
            raise InputError(f"{self.path} is not a checkpoint of these data and options; delete it or name another")
        return found.start

    def keep(self, start: Start) -> None:
        if (now := time.monotonic()) >= self.due:
            write_archive(self.path, Checkpoint(self.fingerprint, start))
            self.due = now + (time.monotonic() - now) / _SHARE
