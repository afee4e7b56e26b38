"""A query's output columns, each with the input columns that it depends on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from pipewhy.graph.columns.edge import ANY, weaker


class Input(NamedTuple):
    source: str | None
    column: str | None
    role: str


#: Maps each input to the note of its edge.
Inputs: TypeAlias = dict[Input, str | None]


class Unresolvable(Exception):
    """A query's column lineage cannot be worked out. The message says why."""


def merged(parts: Iterable[Inputs]) -> Inputs:
    return {each: note for part in parts for each, note in part.items()}


def weakened(inputs: Inputs, role: str, note: str | None = None) -> Inputs:
    """Lower each input's role to at most `role`. Inputs that are not lowered keep their note."""
    return {
        each._replace(role=weaker(each.role, role)): (
            own if each.role == weaker(each.role, role) else note
        )
        for each, own in inputs.items()
    }


@dataclass(frozen=True)
class Value:
    name: str
    inputs: Inputs
    #: The last expression that computed it, ignoring selects that only pass it through.
    expression: Any = None


@dataclass(frozen=True)
class UnknownColumns:
    """Columns whose names are unknown: those of `source`, or else computed from `inputs`."""

    source: str | None
    inputs: Inputs = field(default_factory=dict)

    def named(self, name: str) -> Inputs:
        return {Input(self.source, name, "direct"): None} if self.source else self.inputs

    def every(self) -> Inputs:
        why = "It selects * from a table whose columns are not known."
        return weakened(self.named(ANY), "unknown", why)


@dataclass(frozen=True)
class Relation:
    values: Sequence[Value] = ()
    rest: Sequence[UnknownColumns] = ()
    #: The inputs that decide which rows exist, such as join keys and filters.
    rows: Inputs = field(default_factory=dict)

    def find(self, name: str, quoted: bool = False) -> list[Value]:
        """Engines differ in how they fold case, so only an exact, quoted name rules others out."""
        exact = [each for each in self.values if each.name == name] if quoted else []
        folded = name.casefold()
        return exact or [each for each in self.values if each.name.casefold() == folded]

    def everything(self) -> Inputs:
        return merged([*(each.inputs for each in self.values), *(r.every() for r in self.rest)])

    def renamed(self, names: Sequence[str]) -> "Relation":
        if not names:
            return self
        if self.rest:
            return opaque([self], "It renames by position what comes from a *.", names)
        first = [Value(n, v.inputs, v.expression) for n, v in zip(names, self.values, strict=False)]
        return Relation([*first, *self.values[len(names) :]], (), self.rows)


def table(source: str, columns: Sequence[str] | None) -> Relation:
    rest, rows = UnknownColumns(source), {Input(source, None, "indirect"): None}
    values = [Value(name, rest.named(name)) for name in columns or ()]
    return Relation(values, [rest] * (columns is None), dict(rows))


def opaque(relations: Sequence[Relation], why: str, names: Sequence[str] = ()) -> Relation:
    """A relation in which any column may come from any column of `relations`."""
    inputs = weakened(merged(each.everything() for each in relations), "unknown", why)
    rows = merged([*(each.rows for each in relations), inputs])
    return Relation([Value(name, inputs) for name in names], [UnknownColumns(None, inputs)], rows)
