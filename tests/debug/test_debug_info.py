import gzip
import json

import pytest
from support import official
from support.messages import nested
from support.samples import CPU_JAX, FIXTURES, sample

from tfproto import DecodeError, Frame, NoMatchError, open_debug_info
from tfproto._debug.frames import is_library

BY_ID = FIXTURES / "by_id.pb"


def test_expected_values():
    for name, expected in json.loads(sample("expected.json").read_text())["debug_info"].items():
        info = open_debug_info(sample(f"debug_info/{name}.pb"))
        message = info.to_message()
        assert {key: len(getattr(message, key)) for key in expected["counts"]} == expected["counts"]
        for node, stack in expected["stacks"].items():
            assert [f"{f.path}:{f.line}:{f.function}" for f in info.stack(node)] == stack


@pytest.mark.parametrize("name", ["by_id", "legacy"])
def test_every_node_against_the_official_classes(name):
    path = BY_ID if name == "by_id" else sample("debug_info/legacy.pb")
    message = official.GraphDebugInfo.FromString(path.read_bytes())
    places = {node: trace.file_line_cols for node, trace in message.traces.items()} | {
        node: [message.frames_by_id[each] for each in message.traces_by_id[trace].frame_id]
        for node, trace in message.name_to_trace_id.items()
    }
    info = open_debug_info(path)
    assert list(info) == info.nodes == sorted(places)
    for node in info:
        expected = [(message.files[p.file_index], p.line, p.func) for p in places[node]]
        assert [frame[:3] for frame in info.stack(node)] == expected
    assert info.problems == []


def test_sources(tmp_path):
    with pytest.raises(FileNotFoundError, match="save_debug_info=True"):
        open_debug_info(tmp_path)
    data = BY_ID.read_bytes()
    (tmp_path / "debug").mkdir()
    (tmp_path / "debug" / "saved_model_debug_info.pb").write_bytes(data)
    (tmp_path / "packed").write_bytes(gzip.compress(data))
    with BY_ID.open("rb") as stream:
        for source in (tmp_path, tmp_path / "packed", data, stream):
            assert open_debug_info(source).source("bad_mul")[1:3] == (51, "outer")


def test_unknown_and_ambiguous_nodes():
    info = open_debug_info(BY_ID)
    with pytest.raises(NoMatchError, match="bad_mul@__inference_outer_3153"):
        info.stack("bad_mul@outer")
    with pytest.raises(NoMatchError, match=r"no single node.*inner_3141"):
        info.stack("bad_log")


def test_both_layouts_together_and_dangling_ids():
    message = official.GraphDebugInfo(
        files=["a.py"],
        traces={"both@f": {"file_line_cols": [{"line": 1, "code": " x "}], "frame_id": [0]}},
        name_to_trace_id={"both@f": 0, "top@": 0, "lost@f": 9},
        traces_by_id={0: {"frame_id": [0, 5, 1]}},
        frames_by_id={0: {"line": 2}, 1: {"file_index": -1, "line": 3}},
    )
    info = open_debug_info(message.SerializeToString())
    assert info.stack("both@f") == [Frame("a.py", 1, "", "x")]
    assert [frame[:2] for frame in info.stack("top")] == [
        *[("a.py", 2), ("<unknown>", 0), ("<unknown>", 3)]
    ]
    assert info.stack("lost@f") == []
    assert len(info.problems) == 3


def test_other_files_are_refused():
    for source in (CPU_JAX, BY_ID.read_bytes()[:-3], b"\x50\x01", gzip.compress(b"abc")[:-3]):
        with pytest.raises(DecodeError):
            open_debug_info(source)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/opt/venv/lib/python3.12/site-packages/tensorflow/core/function/trace.py", True),
        (r"C:\Python311\Lib\site-packages\keras\engine\training.py", True),
        (r"C:\Python311\Lib\runpy.py", True),
        ("/usr/lib/python3.12/contextlib.py", True),
        ("/usr/lib/python3/dist-packages/absl/app.py", True),
        ("<frozen runpy>", True),
        ("/srv/tensorflow/train.py", False),
        ("/srv/keras/model.py", False),
        ("/srv/Lib/model.py", False),
        ("/opt/venv/lib/python3.12/site-packages/my_model/layers.py", False),
        ("<ipython-input-3-a1>", False),
    ],
)
def test_whose_frame_it_is(path, expected):
    assert is_library(Frame(path, 1, "f")) == expected


def test_other_protos_of_a_model_are_not_taken_for_debug_info():
    node = nested(1, nested(1, b"x") + nested(2, b"Const"))
    saved_model = b"\x08\x01" + nested(2, nested(1, nested(4, b"serve")) + nested(2, b""))
    graph_def = node + nested(2, nested(1, nested(1, nested(1, b"function"))))
    for data in saved_model, graph_def, nested(2, nested(1, b"\xff")):
        with pytest.raises(DecodeError, match="some other message"):
            open_debug_info(data)
    with pytest.raises(TypeError, match="expected a path"):
        open_debug_info(official.GraphDebugInfo())
