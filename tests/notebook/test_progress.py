import _thread
import functools
import gzip
import io
import re
import shutil
import sys
from signal import SIGINT, raise_signal

import fsspec
import pytest
from support.build import event, one_line
from support.samples import CPU_JAX, FIXTURES
from tqdm import tqdm

import tfproto
from tfproto import _native, _progress
from tfproto._cli import main


class _Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A trace with enough blocks that the core polls several times in each pass."""
    path = tmp_path_factory.mktemp("large") / "large.xplane.pb"
    path.write_bytes(one_line(*(event("op", 10 * i, 5, text="." * 5000) for i in range(6000))))
    return path


@pytest.fixture
def draw(monkeypatch):
    """Runs a call as if it were slow, and returns what it wrote to a standard error."""

    def draw(call, stream_type=_Terminal):
        with monkeypatch.context() as patch:
            patch.setattr(_progress, "_DELAY_SECONDS", 0)
            patch.setattr(sys, "stderr", stream_type())
            call()
            return sys.stderr.getvalue()

    return draw


def test_a_bar_appears_and_is_wiped(draw):
    drawn = draw(tfproto.open_trace(CPU_JAX).summary)
    assert re.search(r"Summing: +0%\|", drawn)
    assert re.search(r"\r +\r\Z", drawn)
    assert _native.progress.get() is None


def test_no_bar_for_a_log_file_or_without_tqdm(draw, monkeypatch):
    summary = tfproto.open_trace(CPU_JAX).summary
    assert draw(summary, io.StringIO) == ""
    monkeypatch.setitem(sys.modules, "tqdm", None)
    assert draw(summary) == ""


def test_no_bar_if_tqdm_is_disabled(draw, monkeypatch):
    monkeypatch.setattr("tqdm.tqdm", functools.partial(tqdm, disable=True))
    assert draw(tfproto.open_trace(CPU_JAX).summary) == ""


def test_no_bar_until_the_delay_is_over(monkeypatch):
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 3600)
    monkeypatch.setattr(sys, "stderr", _Terminal())
    tfproto.open_trace(CPU_JAX).summary()
    assert sys.stderr.getvalue() == ""


@pytest.fixture
def reports(monkeypatch):
    """The label and the overall fraction of every report."""
    seen = []

    def record(meter, fraction):
        seen.append((meter.label, meter.span[0] + fraction * meter.span[1]))

    monkeypatch.setattr(_progress.Meter, "__call__", record)
    return lambda label: [fraction for shown, fraction in seen if shown == label]


def test_hosts_share_the_bar(reports):
    tfproto.open_trace([one_line(event("a"))] * 4).summary()
    for label in ("Opening", "Summing"):
        assert sorted(set(reports(label))) == [0, 0.25, 0.5, 0.75]


def test_every_kind_of_long_work_reports(reports, large, tmp_path):
    url = f"memory://{tmp_path.name}/a.xplane.pb"
    with fsspec.open(url, "wb") as file:
        file.write(CPU_JAX.read_bytes())
    tfproto.open_trace(url).summary()
    assert reports("Downloading")
    trace = tfproto.open_trace(gzip.compress(large.read_bytes(), 0), threads=1)
    trace.summary()
    trace.save(io.BytesIO())
    trace.to_chrome_json(io.BytesIO())
    tfproto.open_dump(FIXTURES / "dumps" / "full_health").first_alert()
    for label in ("Unpacking", "Summing", "Saving", "Exporting", "Reading the dump"):
        assert 0.5 < max(reports(label)) <= 1, label


def _export(trace, target):
    if main(["export", trace.planes[0].path, str(target), "--stats=all", "--threads=1"]) == 130:
        raise KeyboardInterrupt


_CALLS = {
    "select": lambda trace, folder: trace.select(stats={"text": ".*"}),
    "summary": lambda trace, folder: trace.summary(),
    "to_pandas": lambda trace, folder: trace.to_pandas(stats="all"),
    "save": lambda trace, folder: trace.save(folder / "old"),
    "save a run": lambda trace, folder: trace.save(f"{folder}/run/"),
    "json": lambda trace, folder: trace.to_chrome_json(folder / "old"),
    "parquet": lambda trace, folder: _export(trace, folder / "a.parquet"),
    "csv": lambda trace, folder: _export(trace, folder / "a.csv"),
}


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
@pytest.mark.parametrize("name", _CALLS)
def test_ctrl_c_stops_a_call_and_leaves_all_usable(monkeypatch, tmp_path, large, name, share):
    """The signal comes at one of the call's reports, from the first tenth to the very last."""
    calls, due = 0, None

    def interrupt(meter, fraction):
        nonlocal calls
        calls += 1
        if calls == due:
            raise_signal(SIGINT)

    traces = [tfproto.open_trace(large, threads=1) for _ in range(2)]
    monkeypatch.setattr(_progress.Meter, "__call__", interrupt)
    _CALLS[name](traces[0], tmp_path)
    shutil.rmtree(tmp_path)
    tmp_path.mkdir()
    (tmp_path / "old").write_text("old")

    calls, due = 0, max(int(calls * share), 1)
    with pytest.raises(KeyboardInterrupt):
        _CALLS[name](traces[1], tmp_path)
    assert calls == due
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "old")]
    assert _native.progress.get() is None
    assert traces[1].summary()[["count", "total_us"]].values.tolist() == [[6000, 0.03]]


def test_the_core_itself_heeds_a_signal(large):
    """No Python code runs during this call, so only the core can find the pending signal."""
    (host,) = tfproto.open_trace(large).planes
    assert len(host.to_message().lines[0].events) == 6000
    finished = []
    token = _native.progress.set(functools.partial(next, map(_thread.interrupt_main, [SIGINT])))
    try:
        with pytest.raises(KeyboardInterrupt):
            finished.extend(map(tfproto.Plane.to_message, [host]))
    finally:
        _native.progress.reset(token)
    assert finished == []
    assert len(host.to_message().lines[0].events) == 6000
