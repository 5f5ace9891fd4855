"""Read TensorFlow, JAX and XLA profiler traces and debugger dumps, with no framework."""

from ._errors import DataWarning, DecodeError, Error, NoMatchError

try:
    import tfproto._native as _native  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "tfproto._native":
        raise
    raise ImportError(
        f"the C extension is not built in {__path__[0]}. Run `pip install -e .` in the checkout, "
        "or leave that folder to use an installed tfproto."
    ) from None

__version__ = "0.1.0"

# Loaded on first use, which keeps `import tfproto` quick.
_EXPORTS = {
    "_problems": ("Problem",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["DataWarning", "DecodeError", "Error", "NoMatchError"]
__all__ += _HOMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._problems import Problem as Problem
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'tfproto' has no attribute {name!r}")
        value = globals()[name] = getattr(
            __import__(_HOMES[name], globals(), level=1, fromlist=[name]), name
        )
        return value

    def __dir__():
        return __all__
