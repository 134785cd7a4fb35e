"""Errors that are the user's to fix, worded so that they can."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The command line prints the message, with no traceback, and exits with status 2."""


def raise_problems(subject: str, problems: Sequence[str]) -> None:
    """Report every problem at once, so that fixing them takes one round."""
    if len(problems) == 1:
        raise InputError(f"{subject}: {problems[0]}")
    if problems:
        lines = "".join(f"\n  - {problem}" for problem in problems)
        raise InputError(f"{subject} has {len(problems)} problems:{lines}")


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    choices = sorted(valid)
    nearest = get_close_matches(name.lower(), choices, n=3)
    hint = f" Did you mean {' or '.join(nearest)}?" if nearest else ""
    return InputError(f"Unknown {kind} '{name}'.{hint} Choose from: {some(choices, 20)}.")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def some(items: Iterable[object], limit: int = 8) -> str:
    """A list for a message, cut short when long."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest
