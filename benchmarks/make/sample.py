"""A long trace made of a short real one."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.make.repeat import repeat
from benchmarks.official import xplane_pb2


def make(target: Path, scale: float, sample: str, size: int, strides: Mapping[str, int]) -> None:
    space = xplane_pb2().XSpace.FromString(Path(sample).read_bytes())
    repeat(space, target, int(size * scale), strides)
