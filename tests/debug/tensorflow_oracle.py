"""Run as a script: makes fresh dumps in a folder, and holds tfproto to TensorFlow's readers."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import types_pb2
from tensorflow.python.debug.lib import debug_events_monitors, debug_events_reader

import tfproto

SLOTS = {
    "CURT_HEALTH": lambda s: [not s.finite],
    "CONCISE_HEALTH": lambda s: [s.size, s.neg_inf, s.pos_inf, s.nan],
    "FULL_HEALTH": lambda s: [-1, number_of(s.dtype), s.rank, s.size, *s[4:10]],
    "SHAPE": lambda s: [number_of(s.dtype), s.rank, s.size, *s.shape, *[0] * (6 - s.rank)],
}


def number_of(name):
    return tf.as_dtype(name).as_datatype_enum


def program():
    @tf.function
    def step(x):
        for _ in tf.range(2):
            x = x - 1.0
        return tf.math.log(x) * x if tf.reduce_sum(x) > 0 else -x

    x = tf.constant([[2.0, 3.0], [4.0, 5.0]]) + 0.0
    tf.unique(tf.reshape(x, [-1]))
    for _ in range(2):
        tf.sqrt(-step(x))


def same_array(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), (ours, theirs)
    assert repr(ours.tolist()) == repr(theirs.tolist()), (ours, theirs)


def compare_stack(ours, theirs, reader):
    host, frames = theirs
    assert [frame[:3] for frame in ours] == [tuple(frame) for frame in frames]
    assert ours[-1].code == reader.source_lines(host, ours[-1].path)[ours[-1].line - 1].strip()


def compare_executions(dump, reader, mode):
    for ours, theirs in zip(dump.executions(), reader.executions(), strict=True):
        assert (ours.wall_time, ours.op_type) == (theirs.wall_time, theirs.op_type)
        assert (ours.graph.id if ours.graph else "") == (theirs.graph_id or "")
        assert ours.input_ids == (theirs.input_tensor_ids or ())
        assert ours.output_ids == (theirs.output_tensor_ids or ())
        assert ours.devices == tuple(map(reader.device_name_by_id, theirs.output_tensor_device_ids))
        compare_stack(ours.stack, reader.read_execution_stack_trace(theirs), reader)
        if mode in SLOTS:
            expected = [slots and list(slots[1:]) for slots in theirs.debug_tensor_values]
            assert [each and SLOTS[mode](each) for each in ours.summaries] == expected
        elif mode == "FULL_TENSOR":
            arrays = reader.execution_to_tensor_values(theirs)
            for proto, array in zip(ours.to_message().execution.tensor_protos, arrays, strict=True):
                same_array(tfproto.to_numpy(proto), array)


def compare_traces(dump, reader, mode):
    for ours, theirs in zip(dump.graph_traces(), reader.graph_execution_traces(), strict=True):
        for name in ("wall_time", "op_type", "op_name", "output_slot"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.device == theirs.device_name
        assert tuple(graph.id for graph in ours.graphs) == theirs.graph_ids
        graph = reader.graph_by_id(theirs.graph_id)
        creation = graph.get_op_creation_digest(theirs.op_name)
        compare_stack(ours.stack, reader.read_graph_op_creation_stack_trace(creation), reader)
        inputs = tuple(f"{edge.name}:{edge.slot}" for edge in ours.op.inputs)
        assert inputs == (creation.input_names or ())
        consumers = {name for _, name, _ in graph.get_op_consumers(theirs.op_name)}
        assert {op.name for op in ours.op.consumers} == consumers
        if mode in SLOTS:
            assert SLOTS[mode](ours.summary) == list(theirs.debug_tensor_value[1:])
        elif mode == "FULL_TENSOR":
            array = tfproto.to_numpy(ours.to_message().graph_execution_trace.tensor_proto)
            same_array(array, reader.graph_execution_trace_to_tensor_value(theirs))


def compare_dump(folder, mode):
    tf.debugging.experimental.enable_dump_debug_info(str(folder), mode, -1)
    program()
    tf.debugging.experimental.disable_dump_debug_info()
    dump = tfproto.open_dump(folder)
    with debug_events_reader.DebugDataReader(str(folder)) as reader:
        # With FULL_TENSOR, the monitor deadlocks.
        monitor = debug_events_monitors.InfNanMonitor(reader) if "HEALTH" in mode else None
        reader.update()
        assert dump.run_id == reader.tfdbg_run_id()
        compare_executions(dump, reader, mode)
        compare_traces(dump, reader, mode)
    if monitor:
        expected = [(a.wall_time, a.op_type, a.output_slot, a.num_nan) for a in monitor.alerts()]
        found = [(a.wall_time, a.op_type, a.output_slot, a.summary.nan) for a in dump.alerts()]
        assert sorted(found) == sorted(expected)
        assert dump.first_alert().source.code.startswith("return tf.math.log(x)")
    assert dump.check() == []


def compare_overflow(folder):
    tf.debugging.experimental.enable_dump_debug_info(str(folder), "CURT_HEALTH", 3)
    program()
    tf.debugging.experimental.disable_dump_debug_info()
    assert [problem.code for problem in tfproto.open_dump(folder).check()] == ["circular_buffer"]


def compare_records(folder):
    payloads = [b"", b"abc", bytes(range(256)) * 3000]
    path = str(folder / "records")
    for compression in ("", "GZIP", "ZLIB"):
        tfproto.write_records(path, payloads, compression=compression)
        assert list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator()) == payloads
        with tf.io.TFRecordWriter(path, compression) as writer:
            for payload in payloads:
                writer.write(payload)
        assert list(tfproto.read_records(path)) == payloads


def compare_tensors():
    for number in range(1, max(each for each in types_pb2.DataType.values() if each < 100) + 1):
        dtype = tf.as_dtype(number)
        if dtype.is_quantized or dtype in (tf.resource, tf.variant, tf.string):
            continue
        for values in ([], [1], [0, 1, 1]):
            array = np.array(values).astype(dtype.as_numpy_dtype)
            same_array(tfproto.to_numpy(tf.make_tensor_proto(array)), array)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    for each in ("NO_TENSOR", *SLOTS, "FULL_TENSOR"):
        compare_dump(root / each, each)
    compare_overflow(root / "overflow")
    compare_records(root)
    compare_tensors()
    print("all agree")
