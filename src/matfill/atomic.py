"""Writing a file so that a failure leaves nothing half-written."""

import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matfill.errors import InputError

_UNFINISHED: set[Path] = set()
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


def _end(number: int, _: object) -> None:
    for temporary in list(_UNFINISHED):
        temporary.unlink(missing_ok=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _removed_at_last(temporary: Path) -> Iterator[None]:
    """Also if a signal ends the process, which skips `finally`. A program's own handlers are left in place."""
    may_handle = threading.current_thread() is threading.main_thread()
    unhandled = [each for each in _ENDINGS if may_handle and signal.getsignal(each) is signal.SIG_DFL]
    _UNFINISHED.add(temporary)
    for each in unhandled:
        signal.signal(each, _end)
    try:
        yield
    finally:
        temporary.unlink(missing_ok=True)
        _UNFINISHED.discard(temporary)
        for each in unhandled:
            signal.signal(each, signal.SIG_DFL)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file beside `path` that takes its place when the block ends without an error."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path.name}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is a folder, a pipe or a device")
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with _removed_at_last(temporary):
        try:
            temporary.touch()
            if path.exists():
                shutil.copymode(path, temporary)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        except OSError as error:  # such as a full disk, which should be told by the name that the user knows
            if error.errno and error.filename in (None, str(temporary)):
                raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
            raise
