"""Executions and graph traces, joined to the program as their members are read."""

from __future__ import annotations

from typing import Any, ClassVar

from .. import _native
from .._errors import DecodeError
from ..debug_event_pb2 import DebugEvent
from .frames import Frame, user_frame
from .program import Graph, Op, Process
from .tensors import TensorSummary, named


class _Record:
    __slots__ = ("_event", "_offset", "_path", "_payload", "_process", "index")
    _FIELD: ClassVar[str]

    def __init__(self, payload: bytes, index: int, process: Process, path: str, offset: int):
        self.index = index
        self._payload = payload
        self._process = process
        self._path = path
        self._offset = offset
        self._event = parse_event(payload, path, offset)
        if not self._event.HasField(self._FIELD):
            raise DecodeError("it does not belong in a file with this suffix", path, offset)

    @property
    def wall_time(self) -> float:
        """When it was recorded, in Unix seconds."""
        return self._event.wall_time

    @property
    def host(self) -> str:
        """The host that recorded it."""
        return self._process.host

    def to_message(self) -> DebugEvent:
        """The record as a new DebugEvent."""
        return DebugEvent.FromString(self._payload)

    def _tensors(self) -> tuple[Any, ...]:
        try:
            return _native.summarize_event(self._payload)
        except DecodeError as error:
            raise DecodeError(error.message, self._path, self._offset) from None

    def _summaries(self) -> list[TensorSummary | None]:
        return [tensor and named(*tensor[1:]) for tensor in self._tensors()]


def parse_event(payload: bytes, path: str, offset: int) -> DebugEvent:
    try:
        return DebugEvent.FromString(payload)
    except DecodeError:
        raise DecodeError("it is not a valid DebugEvent", path, offset) from None


class ExecutionRecord(_Record):
    """An eager op or a top-level function call. `index` is its place among the executions."""

    __module__ = "tfproto"
    __slots__ = ()
    _FIELD = "execution"

    @property
    def op_type(self) -> str:
        """Such as "MatMul", or "__inference_train_411" for a function."""
        return self._event.execution.op_type

    @property
    def graph(self) -> Graph | None:
        """The graph of the function that was called, if that is recorded."""
        return self._process.program.graph(self._event.execution.graph_id)

    @property
    def input_ids(self) -> tuple[int, ...]:
        """The ids of its input tensors, which match `output_ids` of earlier executions."""
        return tuple(self._event.execution.input_tensor_ids)

    @property
    def output_ids(self) -> tuple[int, ...]:
        """The ids of its output tensors."""
        return tuple(self._event.execution.output_tensor_ids)

    @property
    def devices(self) -> tuple[str | None, ...]:
        """The device of each output."""
        return tuple(map(self._process.device, self._event.execution.output_tensor_device_ids))

    @property
    def summaries(self) -> tuple[TensorSummary | None, ...]:
        """A summary for each output, or None for one of a dtype that the mode passes over.

        NO_TENSOR mode, resources, variants and the dump's filters leave no entry at all. A position
        is an output slot only if there are as many summaries as `output_ids`.
        """
        return tuple(self._summaries())

    @property
    def stack(self) -> list[Frame]:
        """Where it was called, outermost frame first."""
        return self._process.program.stack(self._event.execution.code_location.stack_frame_ids)

    @property
    def source(self) -> Frame | None:
        """The innermost frame in the user's own code."""
        return user_frame(self.stack)

    def __repr__(self) -> str:
        return f"<Execution {self.index} of {self.op_type!r}>"


class GraphTraceRecord(_Record):
    """A tensor computed inside a graph. `index` is its place among the graph traces."""

    __module__ = "tfproto"
    __slots__ = ()
    _FIELD = "graph_execution_trace"

    def _output(self) -> tuple[Op | None, int]:
        trace = self._event.graph_execution_trace
        program = self._process.program
        if name := trace.op_name:
            return program.op(trace.tfdbg_context_id, name), trace.output_slot
        (tensor,) = self._tensors()
        return program.output(tensor[0] if tensor else -1) or (None, trace.output_slot)

    @property
    def op(self) -> Op | None:
        """The op that made the tensor, or None if the dump lacks it."""
        return self._output()[0]

    @property
    def op_type(self) -> str | None:
        """Such as "MatMul", or None if the dump lacks the op."""
        return op.op_type if (op := self.op) else None

    @property
    def op_name(self) -> str | None:
        """The op's name within its graph."""
        return self._event.graph_execution_trace.op_name or (op.name if (op := self.op) else None)

    @property
    def output_slot(self) -> int:
        """Which of the op's outputs it is."""
        return self._output()[1]

    @property
    def graphs(self) -> tuple[Graph, ...]:
        """The op's graph and those around it, outermost first."""
        graph_id = self._event.graph_execution_trace.tfdbg_context_id
        if not graph_id and (op := self.op):
            graph_id = op.graph.id
        return self._process.program.nesting(graph_id)

    @property
    def device(self) -> str | None:
        """Where the tensor was watched."""
        return self._event.graph_execution_trace.device_name or None

    @property
    def summary(self) -> TensorSummary:
        """What was recorded about the tensor."""
        return self._summaries()[0] or TensorSummary()

    @property
    def stack(self) -> list[Frame]:
        """Where the op was created, outermost frame first."""
        return op.stack if (op := self.op) else []

    @property
    def source(self) -> Frame | None:
        """The innermost frame in the user's own code."""
        return user_frame(self.stack)

    def __repr__(self) -> str:
        return f"<GraphTrace {self.index} of {self.op_name!r}, output {self.output_slot}>"
