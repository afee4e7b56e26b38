"""`PipewhyError`, which is raised for all bad input, and helpers that build its messages."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_SECRET_NAMES = ("password", "pwd", "token", "secret", "sig")
# It looks behind from each `=`, which is many times faster on SQL than trying every word.
_SECRET = re.compile("(?i)=(" + "|".join(rf"(?<=\b{n}=)" for n in _SECRET_NAMES) + r")[^&;\s]+")


class PipewhyError(ValueError):
    """Raised for bad input. Commands print it and exit with status 2.

    Args:
        code: A stable identifier for programs, such as `unknown_artifact`.
        message: One sentence for a person. Passwords and tokens in it are masked.
    """

    def __init__(self, code: str, message: str) -> None:
        self.code = code
        self.message = without_credentials(message)
        super().__init__(self.message)


def without_credentials(text: str) -> str:
    """Mask the password of any URL or connection string in `text`."""
    # A path keeps only one of the two slashes.
    if ":/" in text:
        text = re.sub(r"(://?[^/:@\s]*):(?!\d+/)\S*@", r"\1:***@", text)
    return _SECRET.sub("=***", text)


def first_line(error: BaseException) -> str:
    """The first line of another library's error, without its final full stop."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    lines = text.strip().splitlines()
    return lines[0].rstrip(". ")[:300] if lines else type(error).__name__


def listed(names: Sequence[str], most: int = 5) -> str:
    """Join names for a message, as in `'a', 'b' and 3 more`."""
    shown = [repr(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def did_you_mean(matches: Sequence[str]) -> str:
    """The end of a message: "; did you mean …?" if there are matches, else a full stop."""
    return f"; did you mean {' or '.join(map(repr, matches))}?" if matches else "."


def suggestion(word: str, known: Iterable[str]) -> str:
    """`did_you_mean` with the closest match to `word` in a short list of known words."""
    by_folded = {name.casefold(): name for name in sorted(known)}
    return did_you_mean([by_folded[m] for m in get_close_matches(word.casefold(), by_folded, 1)])
