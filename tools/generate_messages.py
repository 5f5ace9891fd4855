"""Regenerates what is derived from proto/. Needs grpcio-tools, for its protoc."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).parents[1]
DESCRIPTORS = ROOT / "tfproto" / "_messages" / "schemas.binpb"


def compile_schemas() -> FileDescriptorSet:
    """Every file of proto/, after those that it imports."""
    names = sorted(path.name for path in (ROOT / "proto").glob("*.proto"))
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "schemas.binpb")
        command = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", "--include_imports"]
        command += [f"--descriptor_set_out={output}", *names]
        subprocess.run(command, cwd=ROOT / "proto", check=True)
        return FileDescriptorSet.FromString(output.read_bytes())


def generate() -> dict[Path, bytes]:
    return {DESCRIPTORS: compile_schemas().SerializeToString(deterministic=True)}


if __name__ == "__main__":
    for path, content in generate().items():
        path.write_bytes(content)
