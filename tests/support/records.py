"""TFRecord framing and synthetic dumps, written without tfproto."""

import shutil
import struct

from . import official
from .samples import FIXTURES

DUMPS = FIXTURES / "dumps"
SUFFIXES = (
    "metadata",
    "source_files",
    "stack_frames",
    "graphs",
    "execution",
    "graph_execution_traces",
)


def _remainder(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_TABLE = [_remainder(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _TABLE[(crc ^ byte) & 0xFF]
    return crc ^ 0xFFFFFFFF


def _checked(data):
    crc = crc32c(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return _checked(struct.pack("<Q", length))


def framed(*items):
    payloads = (item if isinstance(item, bytes) else item.SerializeToString() for item in items)
    return b"".join(header(len(payload)) + _checked(payload) for payload in payloads)


def payloads_of(data):
    """The payloads of a sound file."""
    payloads, offset = [], 0
    while offset < len(data):
        (length,) = struct.unpack_from("<Q", data, offset)
        payloads.append(data[offset + 12 : offset + 12 + length])
        offset += length + 16
    return payloads


def file_of(folder, suffix):
    (file,) = folder.glob(f"*.{suffix}")
    return file


def events_of(folder, suffix):
    data = file_of(folder, suffix).read_bytes()
    return [official.DebugEvent.FromString(payload) for payload in payloads_of(data)]


def copy_dump(name, folder):
    return shutil.copytree(DUMPS / name, folder / name)


def write_set(folder, run_id="run", host="host", start=100, **files):
    """Write a file set. Each keyword gives the events of one suffix."""
    metadata = {"tensorflow_version": "2.0", "tfdbg_run_id": run_id}
    files.setdefault("metadata", [official.DebugEvent(wall_time=start, debug_metadata=metadata)])
    folder.mkdir(parents=True, exist_ok=True)
    for suffix in SUFFIXES:
        path = folder / f"tfdbg_events.{start:010}.{host}.{suffix}"
        path.write_bytes(framed(*files.get(suffix, ())))
    return folder


def graph(graph_id, name="", outer=""):
    body = {"graph_id": graph_id, "graph_name": name, "outer_context_id": outer}
    return official.DebugEvent(wall_time=1, debugged_graph=body)


def op(name, op_type="Op", inputs=(), graph_id="g", tensor_ids=(), frames=()):
    body = {
        "op_name": name,
        "op_type": op_type,
        "graph_id": graph_id,
        "input_names": inputs,
        "output_tensor_ids": tensor_ids,
        "code_location": {"stack_frame_ids": frames},
    }
    return official.DebugEvent(wall_time=1, graph_op_creation=body)


def doubles(*slots):
    return official.TensorProto(
        dtype=official.DT_DOUBLE,
        tensor_shape={"dim": [{"size": len(slots)}]},
        tensor_content=struct.pack(f"<{len(slots)}d", *slots),
    )


def concise(nan=0, size=4, tensor_id=-1):
    return doubles(tensor_id, size, 0, 0, nan)


def trace(name, time, tensor, mode="CONCISE_HEALTH", graph_id="g", slot=0):
    body = {
        "tfdbg_context_id": graph_id,
        "op_name": name,
        "output_slot": slot,
        "tensor_debug_mode": mode,
        "tensor_proto": tensor,
    }
    return official.DebugEvent(wall_time=time, graph_execution_trace=body)


def execution(op_type, time, tensors, outputs, inputs=(), frames=()):
    body = {
        "op_type": op_type,
        "num_outputs": len(outputs),
        "input_tensor_ids": inputs,
        "output_tensor_ids": outputs,
        "tensor_debug_mode": "CONCISE_HEALTH",
        "tensor_protos": tensors,
        "code_location": {"stack_frame_ids": frames},
    }
    return official.DebugEvent(wall_time=time, execution=body)
