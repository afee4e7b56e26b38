"""What an engine must offer. Its module connects, lists tables and runs SQL, and does no more."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from threading import Event, Timer
from typing import Any, NamedTuple, Protocol

from pipewhy.capture.engines.dialects import Dialect
from pipewhy.capture.table import UnreadableTable


class Column(NamedTuple):
    name: str
    #: The type in Ibis's terms, and as it is shown.
    dtype: Any
    type_name: str
    #: Of a composite type, whose `dtype` does not list them.
    fields: Sequence["Column"] = ()


class Reader(Protocol):
    def columns(self, relation: str) -> list[Column]:
        """Without reading a row."""

    def fetch(self, sql: str) -> Sequence[Sequence[Any]]: ...


@dataclass(frozen=True)
class Engine:
    dialect: Dialect
    #: Each table's schema and name.
    names: Callable[[], Sequence[Sequence[str]]]
    #: Gives the reader for one table. Up to `jobs` are open at once, each in its own thread.
    reader: Callable[[], AbstractContextManager[Reader]]
    jobs: int = 1
    #: Ends the queries that are running.
    stop: Callable[[], object] = lambda: None


def timed_out(seconds: float) -> UnreadableTable:
    return UnreadableTable(f"a query took over {seconds:g} s, which --timeout can raise")


@contextmanager
def interrupted_after(seconds: float, interrupt: Callable[[], object]) -> Iterator[None]:
    """For an engine that has no timeout of its own."""
    expired = Event()

    def expire() -> None:
        expired.set()
        interrupt()

    timer = Timer(seconds, expire)
    timer.start()
    try:
        yield
    except Exception:
        if expired.is_set():
            raise timed_out(seconds) from None
        raise
    finally:
        timer.cancel()
