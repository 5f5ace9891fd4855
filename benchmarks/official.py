"""The official trace classes, without the seconds and memory that importing TensorFlow costs."""

import functools
import importlib.util
from pathlib import Path
from types import ModuleType


@functools.cache
def xplane_pb2() -> ModuleType:
    """Load TensorFlow's generated module by its path. It needs only `protobuf`."""
    tensorflow = importlib.util.find_spec("tensorflow")
    if tensorflow is None:
        raise ModuleNotFoundError("No module named 'tensorflow'", name="tensorflow")
    path = Path(tensorflow.origin).parent / "tsl/profiler/protobuf/xplane_pb2.py"
    spec = importlib.util.spec_from_file_location("xplane_pb2", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
