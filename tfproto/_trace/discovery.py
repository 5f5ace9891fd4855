"""From what a user names to the sources of one run's hosts."""

from __future__ import annotations

import errno
import itertools
import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from .._files import Location, StorageOptions, StrPath
from .._problems import no_match, warn

Single: TypeAlias = "StrPath | bytes | bytearray | memoryview | BinaryIO"
TraceSource: TypeAlias = "Single | Iterable[Single]"
Content: TypeAlias = "Location | bytes | BinaryIO"

_TRACE_SUFFIXES = (".xplane.pb", ".xplane.pb.gz", ".xplane.riegeli")
_ANY_SUFFIX = re.compile(r"(\.xplane)?(\.pb)?(\.gz)?\Z", re.IGNORECASE)
_RUN_TIME = re.compile(r"(\d{4})[-_](\d\d)[-_](\d\d)[-_](\d\d)[-_](\d\d)[-_](\d\d)")


class HostSource(NamedTuple):
    name: str
    content: Content


def list_runs(source: TraceSource, *, storage_options: StorageOptions = None) -> list[str]:
    """The names of the runs in `source`, oldest first. `open_trace(run=)` takes any of them."""
    return list(_runs(_all_files(_expand(source, storage_options))))


list_runs.__module__ = "tfproto"


def find_hosts(
    source: TraceSource, run: str | None, storage_options: StorageOptions
) -> list[HostSource]:
    items = _expand(source, storage_options)
    contents: list[Content] = []
    if run is not None:
        runs = _runs(_all_files(items))
        if run not in runs:
            raise no_match("run", run, runs)
        contents += runs[run]
    else:
        for item in items:
            contents += _newest_run(item) if isinstance(item, list) else [item]
    return _name_hosts(contents)


def _expand(source: Any, storage_options: StorageOptions) -> list[Content | list[Location]]:
    """Each item is one host's content, or all the traces under a folder."""
    if isinstance(source, str | os.PathLike):
        location = Location.of(source, storage_options)
        matches = location.expand()
        if matches != [location]:
            matches = _without_twins(
                [m for m in matches if _is_trace(m) or m.is_folder()] or matches
            )
        return [_traces_under(match) if match.is_folder() else match for match in matches]
    if isinstance(source, bytes):
        return [source]
    if hasattr(source, "read") and not hasattr(source, "madvise"):
        return [source]
    if isinstance(source, Iterable) and not _is_buffer(source):
        items = [item for member in source for item in _expand(member, storage_options)]
        if not items:
            raise ValueError("the list of trace sources is empty")
        return items
    if not _is_buffer(source):
        raise TypeError(f"expected a path, bytes, a binary file or a list of those: {source!r}")
    return [bytes(memoryview(source))]  # a copy, since its owner may change it


def _is_buffer(candidate: Any) -> bool:
    try:
        return memoryview(candidate).itemsize == 1
    except (TypeError, ValueError):
        return False


def _is_trace(file: Location) -> bool:
    return is_trace_name(file.name)


def is_trace_name(name: str) -> bool:
    # macOS leaves a "._" file of attributes beside each file that it copies to a foreign disk.
    return name.lower().endswith(_TRACE_SUFFIXES) and not name.startswith("._")


def _without_twins(files: list[Location]) -> list[Location]:
    """A trace that lies beside its own gzipped copy must not count twice."""
    paths = {file.path for file in files}
    twins = {path for path in paths if path.endswith(".gz") and path[:-3] in paths}
    if twins:
        warn(f"ignoring {min(twins)} and any other gzipped trace that lies beside a plain one")
    return [file for file in files if file.path not in twins]


def _traces_under(folder: Location) -> list[Location]:
    files = folder.files(recursive=True)
    traces = _without_twins([file for file in files if _is_trace(file)])
    if not traces:
        reason = "no *.xplane.pb file in or under this folder"
        if any(file.name.endswith("trace.json.gz") for file in files):
            reason += " (a trace.json.gz is only a viewer's copy of one)"
        raise FileNotFoundError(errno.ENOENT, reason, folder.path)
    return traces


def _all_files(items: list[Content | list[Location]]) -> list[Location]:
    nested = (item if isinstance(item, list) else [item] for item in items)
    return [file for files in nested for file in files if isinstance(file, Location)]


def _runs(files: list[Location]) -> dict[str, list[Location]]:
    """Files by run, oldest first. A run has its folder's name, or more if others share it."""
    by_folder: dict[str, list[Location]] = {}
    for file in files:
        by_folder.setdefault(file.parent.path, []).append(file)
    runs = list(by_folder.values())
    if len(runs) > 1:
        runs.sort(key=_age)
    uses = Counter(run[0].parent.name for run in runs)
    parts = {folder: folder.replace(os.sep, "/").split("/") for folder in by_folder}
    levels = zip(*parts.values(), strict=False)
    root_depth = len(list(itertools.takewhile(lambda level: len(set(level)) == 1, levels)))

    def name(folder: Location) -> str:
        below_root = "/".join(parts[folder.path][root_depth:]) or os.curdir
        return folder.name if uses[folder.name] == 1 else below_root

    return {name(run[0].parent): run for run in runs}


def _age(run: list[Location]) -> tuple[float, str]:
    """The time in a run's name comes first, because copying resets the times of files."""
    folder = run[0].parent
    if stamp := _RUN_TIME.search(folder.name):
        year, month, day, hour, minute, second = map(int, stamp.groups())
        if 1971 <= year < 3000:
            return time.mktime((year, month, day, hour, minute, second, 0, 0, -1)), folder.path
    return max(0.0 if f.is_remote else os.path.getmtime(f.path) for f in run), folder.path


def _newest_run(files: list[Location]) -> list[Location]:
    runs = _runs(files)
    *others, newest = runs
    if others:
        named = ", ".join(others[-10:]) + (f" and {len(others) - 10} more" * (len(others) > 10))
        warn(f"opening the newest run, {newest}; choose among the others with run=: {named}")
    return runs[newest]


def _name_hosts(contents: list[Content]) -> list[HostSource]:
    hosts: dict[str, Content] = {}
    seen_paths = set()
    uses: Counter[str] = Counter()
    for content in contents:
        if isinstance(content, Location):
            path = content.absolute().path
            if path in seen_paths:
                continue
            seen_paths.add(path)
        file_name = getattr(content, "name", None)
        stem = os.path.basename(file_name) if isinstance(file_name, str) else ""
        # A name that the file system could not decode would not encode for Arrow or a terminal.
        name = stem = os.fsencode(_ANY_SUFFIX.sub("", stem)).decode(errors="replace") or "host"
        while name in hosts:
            uses[stem] += 1
            name = f"{stem}#{uses[stem] + 1}"
        hosts[name] = content
    return [HostSource(*host) for host in hosts.items()]
