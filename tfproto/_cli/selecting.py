"""The arguments by which commands open a trace and select from it."""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
from typing import Any

from .._trace.trace import Trace, open_trace

_PATTERNS = ("host", "plane", "line", "name")
_TIMES = {
    "start_ps": "keep events that end after this time",
    "end_ps": "keep events that start before this time",
    "min_duration_ps": "keep events at least this long",
}


def add_source(parser: argparse.ArgumentParser, what: str = "an .xplane.pb file") -> None:
    parser.add_argument(
        "source",
        nargs="+",
        metavar="TRACE",
        help=f"{what}, a folder above one, a glob, a URL, or - for standard input",
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    opening = parser.add_argument_group("opening")
    opening.add_argument("--run", help="which run of a folder (default: the newest)")
    opening.add_argument(
        "--salvage", action="store_true", help="read what is left of damaged files"
    )
    opening.add_argument("--threads", type=int, metavar="N", help="default: all cores")
    group = parser.add_argument_group(
        "selection",
        "A pattern matches a whole name, with * as its only wildcard. Repeat an option to match "
        "any of several patterns.",
    )
    for subject in _PATTERNS:
        group.add_argument(
            f"--{subject}",
            action="append",
            metavar="PATTERN",
            help=f"select {'events' if subject == 'name' else subject + 's'} by name",
        )
    group.add_argument(
        "--stat",
        action="append",
        type=_stat,
        metavar="NAME=VALUE",
        help="select events by a stat; VALUE is a number or a pattern",
    )
    group.add_argument("--regex", action="store_true", help="patterns are regular expressions")
    for name, purpose in _TIMES.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=number, metavar="PS", help=purpose)


def open_selection(arguments: argparse.Namespace, source: list[str] | None = None) -> Trace:
    trace = open_trace(
        [sys.stdin.buffer if path == "-" else path for path in source or arguments.source],
        run=arguments.run,
        salvage=arguments.salvage,
        threads=arguments.threads,
    )
    conditions: dict[str, Any] = {name: getattr(arguments, name) for name in _TIMES}
    for subject in _PATTERNS:
        if texts := getattr(arguments, subject):
            patterns = [_pattern(text, arguments.regex) for text in texts]
            conditions[subject] = patterns[0] if len(patterns) == 1 else patterns
    stats: dict[str, list[object]] = {}
    for name, text in arguments.stat or ():
        stats.setdefault(name, []).append(_pattern(text, arguments.regex))
        with contextlib.suppress(ValueError):
            stats[name].append(number(text))
    return trace.select(stats=stats, **conditions)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def number(text: str) -> float:
    try:
        return int(text)
    except ValueError:
        return float(text)


def _pattern(text: str, is_regex: bool) -> str | re.Pattern[str]:
    try:
        return re.compile(text) if is_regex else text
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None


def _stat(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
