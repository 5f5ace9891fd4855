"""Writing files so that a failure leaves the old one whole."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ._files import StrPath


@contextlib.contextmanager
def replacing(target: StrPath | BinaryIO, *, inputs: Iterable[str] = ()) -> Iterator[BinaryIO]:
    """A stream whose content replaces `target` only if the block finishes.

    A caller's stream, a pipe or a device is written directly. `inputs` are paths being read,
    which the target must not be.
    """
    if not isinstance(target, str | os.PathLike):
        yield target
        return
    path = os.path.expanduser(target)
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        with open(path, "wb") as stream:
            yield stream
        return
    if old and any(os.path.exists(read) and os.path.samefile(read, path) for read in inputs):
        raise ValueError(f"{path} is being read, so it cannot be the target: choose another name")

    path = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(path), f".tfproto-{os.urandom(6).hex()}.partial")
    try:
        with open(partial, "xb") as stream:
            if old:
                os.chmod(partial, stat.S_IMODE(old.st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        if isinstance(error, OSError) and error.filename == partial:
            error.filename = path
        raise
