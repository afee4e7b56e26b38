"""The packages that only some sources need."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipewhy.errors import PipewhyError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an extra."""
    try:
        yield
    except ImportError:
        raise PipewhyError(
            "missing_extra",
            f'This needs pipewhy\'s {extra} extra: in its clone, run `pip install ".[{extra}]"`.',
        ) from None
