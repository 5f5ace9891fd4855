"""Keeping text from a file as text."""

from __future__ import annotations


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal or a plot shows them and obeys none."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
