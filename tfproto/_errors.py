"""What tfproto raises and reports. The extension imports this module, so it stays a leaf."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Error(Exception):
    """The base of tfproto's exceptions."""

    __module__ = "tfproto"


class DecodeError(Error, ValueError):
    """Input that cannot be read. `path` and `offset` say where, or are None."""

    __module__ = "tfproto"

    def __init__(self, message: str, path: str | None = None, offset: int | None = None) -> None:
        super().__init__(message, path, offset)
        self.message = message
        self.path = path
        self.offset = offset

    def __str__(self) -> str:
        return located(self.message, self.path, self.offset)


class NoMatchError(Error, LookupError):
    """A name or pattern matched nothing. `nearest` holds the closest names."""

    __module__ = "tfproto"

    def __init__(self, message: str, nearest: Sequence[str] = ()) -> None:
        super().__init__(message, tuple(nearest))
        self.message = message
        self.nearest = tuple(nearest)

    def __str__(self) -> str:
        if not self.nearest:
            return self.message
        return f"{self.message}; nearest: {', '.join(repr(name[:80]) for name in self.nearest)}"


class NotApplicableError(Error, ValueError):
    """An analysis has nothing to work on in this trace or selection. The message says why."""

    __module__ = "tfproto"


class DataWarning(UserWarning):
    """Data was skipped, or may not be what it seems."""

    __module__ = "tfproto"


def located(message: str, path: str | None, offset: int | None) -> str:
    """Prefix a message with whatever is known of its place."""
    place = [] if path is None else [path]
    if offset is not None:
        place.append(f"byte {offset}")
    return f"{', '.join(place)}: {message}" if place else message
