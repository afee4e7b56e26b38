"""The interface of a SQL engine. Each engine's module only connects, lists tables and runs SQL."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from threading import Event, Timer
from typing import Any, NamedTuple, Protocol

from pipewhy.capture.engines.dialects import Dialect
from pipewhy.capture.table import UnreadableTable


class Column(NamedTuple):
    name: str
    #: The Ibis type, and the type's name as the user sees it.
    dtype: Any
    type_name: str
    #: Of a composite type, whose `dtype` does not list them.
    fields: Sequence["Column"] = ()


class Reader(Protocol):
    def columns(self, relation: str) -> list[Column]:
        """The relation's columns. No row is read."""

    def fetch(self, sql: str) -> Sequence[Sequence[Any]]: ...


@dataclass(frozen=True)
class Engine:
    dialect: Dialect
    #: Each table's schema and name.
    names: Callable[[], Sequence[Sequence[str]]]
    #: Gives the reader for one table. Up to `jobs` are open at once, each in its own thread.
    reader: Callable[[], AbstractContextManager[Reader]]
    jobs: int = 1
    #: Cancels the queries that are running.
    stop: Callable[[], object] = lambda: None


def timed_out(seconds: float) -> UnreadableTable:
    return UnreadableTable(f"a query took over {seconds:g} s, which --timeout can raise")


@contextmanager
def interrupted_after(seconds: float, interrupt: Callable[[], object]) -> Iterator[None]:
    """A query timeout, for an engine that has none of its own."""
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
