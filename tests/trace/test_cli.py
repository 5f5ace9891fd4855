import csv
import io
import json
import subprocess
import sys

import pytest
from support.build import US, event, one_line
from support.samples import CPU_JAX, FIXTURES

import tfproto
from tfproto._cli import main

_COMMAND = [sys.executable, "-m", "tfproto"]


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def test_summary_formats_agree_with_the_library(run):
    expected = tfproto.open_trace(CPU_JAX).summary().to_dict("records")
    assert json.loads(run("summary", CPU_JAX, "--format", "json")) == expected
    rows = list(csv.DictReader(io.StringIO(run("summary", CPU_JAX, "--format=csv", "--top=3"))))
    assert [float(row["self_us"]) for row in rows] == [row["self_us"] for row in expected[:3]]
    table = run("summary", CPU_JAX).splitlines()
    assert f"{expected[0]['self_us']:,.3f}" in table[1]
    assert table[21].startswith(f"... and {len(expected) - 20:,} more rows")


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["--name", "train"], 5),
        (["--name", "^trai.$", "--regex", "--plane", "CPU"], 5),
        (["--stat", "step_num=2", "--stat", "step_num=3"], 2),
        (["--name", "train", "--min-duration-ps", "1e15"], 0),
    ],
)
def test_filters(run, words, count):
    rows = json.loads(run("summary", CPU_JAX, "--by", "name", "--format", "json", *words))
    assert sum(row["count"] for row in rows) == count


def test_info(run):
    facts = json.loads(run("info", CPU_JAX, "--format", "json"))
    trace = tfproto.open_trace(CPU_JAX)
    assert (facts["hosts"], facts["planes"], facts["events"]) == (["cpu_jax"], 3, 67371)
    assert facts["start_ps"] == min(e.start_ps for e in trace.events())
    assert facts["end_ps"] == max(e.end_ps for e in trace.events())
    assert "Task Environment" in run("info", CPU_JAX)
    assert "2.19.1" in run("info", FIXTURES / "dumps" / "shape")


def test_names_stay_text(run, tmp_path):
    path = tmp_path / "t.xplane.pb"
    names = ["=SUM(A1)", "\x1b[2Jgone", 'a,"b"\nc']
    path.write_bytes(one_line(*(event(name, i * US, 3 - i) for i, name in enumerate(names))))
    assert "\\x1b[2Jgone" in run("summary", path)
    rows = csv.DictReader(io.StringIO(run("summary", path, "--format", "csv")))
    assert [row["name"] for row in rows] == ["'=SUM(A1)", *names[1:]]
    assert [row["name"] for row in json.loads(run("summary", path, "--format", "json"))] == names


@pytest.mark.parametrize(
    "words", [["missing.pb"], [__file__], [CPU_JAX, "--line", "x\ny"], [CPU_JAX, "--by", "nope"]]
)
def test_an_error_is_one_line(run, words):
    (message,) = run("summary", *words, status=2).splitlines()
    assert message.startswith("tfproto: error: ")


def test_standard_input_and_a_closed_pipe():
    with CPU_JAX.open("rb") as trace:
        process = subprocess.Popen(
            [*_COMMAND, "summary", "-", "--top", "0"],
            stdin=trace,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    with process:
        assert process.stdout.readline().startswith(b"plane")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


def test_no_other_package_is_loaded():
    script = f"""
import sys
before = set(sys.modules)
from tfproto._cli import main
import tfproto
main(["summary", {str(CPU_JAX)!r}]), main(["info", {str(CPU_JAX)!r}])
next(tfproto.open_trace({str(CPU_JAX)!r}).events()).to_message()
loaded = {{name.partition(".")[0] for name in set(sys.modules) - before}}
assert loaded - sys.stdlib_module_names == {{"tfproto"}}, loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_stats_that_are_keys_are_printed_in_full(tmp_path, run, form):
    path = tmp_path / "host.xplane.pb"
    path.write_bytes(one_line(event("a", rate=1.00001, raw=b"\xff=")))
    printed = run("summary", path, "--by", "stat_rate,stat_raw", "--format", form)
    assert "1.00001" in printed
    assert "ff3d" in printed
