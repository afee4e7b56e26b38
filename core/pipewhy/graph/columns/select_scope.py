"""Resolves the names in one SELECT, and finds the columns that an expression depends on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from sqlglot import exp

from pipewhy.graph.columns.query_output import (
    Inputs,
    Relation,
    Unresolvable,
    Value,
    merged,
    weakened,
)

#: Arguments that choose among values or rows without being part of the result: `indirect` inputs.
_CONDITION_ARGUMENTS: dict[type, tuple[str, ...]] = {
    exp.Case: ("this",),
    exp.If: ("this",),
    exp.Filter: ("expression",),
    exp.Order: ("expressions",),
    exp.Window: ("partition_by", "order", "spec"),
    exp.ArgMax: ("expression",),
    exp.ArgMin: ("expression",),
}
_DATE_FUNCTION, _IDENTIFIER = re.compile("(?i)date|time"), re.compile("(?i)identifier$")
_UNITS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond"}


@dataclass
class Scope:
    #: Gives the relation of a subquery, which may use this scope's names.
    query: Callable[[Any, "Scope"], Relation]
    outer: "Scope | None" = None
    sources: list[tuple[str, Relation]] = field(default_factory=list)
    #: What a bare `*` stands for, which has the columns of a USING once.
    whole: Relation = field(default_factory=Relation)
    #: The select list so far, since many engines allow references to earlier aliases.
    aliases: list[Value] = field(default_factory=list)
    windows: dict[str, Any] = field(default_factory=dict)

    def source(self, alias: str) -> Relation | None:
        own = (found for name, found in self.sources if name.casefold() == alias.casefold())
        return next(own, None) or (self.outer.source(alias) if self.outer else None)

    def inputs(self, *nodes: Any, aliases_too: bool = False) -> Inputs:
        """`aliases_too` is for the clauses in which a name may mean a column or an alias."""
        found: list[Inputs] = []
        pending = [(node, "direct") for node in nodes]
        while pending:
            node, role = pending.pop()
            if isinstance(node, list):
                pending += [(each, role) for each in node]
            elif (own := self._own_inputs(node, aliases_too)) is not None:
                found.append(weakened(own, role))
            else:
                # An ordered-set aggregate, such as a percentile, has its values in its ORDER BY.
                is_values = isinstance(node.parent, exp.WithinGroup)
                conditions = () if is_values else _CONDITION_ARGUMENTS.get(type(node), ())
                pending += [
                    (v, "indirect" if k in conditions else role) for k, v in node.args.items()
                ]
                named = (
                    self.windows.get(node.alias.casefold()) if type(node) is exp.Window else None
                )
                pending += [(named, "indirect")] if named is not node else []
        return merged(found)

    def value(self, column: Any, aliases_too: bool = False) -> Value:
        """The parts of its name may be a schema, a table, the column, and fields within that."""
        parts = column.parts
        for at in reversed(range(len(parts) - 1)):
            if source := self.source(parts[at].name):
                return _find_in(source, parts[at + 1]) or self._not_found(parts[at + 1], [source])
        found, source = self._unqualified(parts[0], aliases_too), self.source(parts[0].name)
        is_argument = isinstance(column.parent, exp.JSONFormat | exp.Anonymous)
        # A table's name stands for its whole row, unless it has a column of that name.
        if source and not self.whole.find(parts[0].name) and (found is None or is_argument):
            return Value(parts[0].name, source.everything() | (found.inputs if found else {}))
        return found or self._not_found(parts[0], [each for _, each in self.sources])

    def _own_inputs(self, node: Any, aliases_too: bool) -> Inputs | None:
        """None for an expression that only depends on its arguments."""
        if not isinstance(node, exp.Expression):
            return {}
        if _selects_dynamically(node):
            raise Unresolvable("Its SQL chooses columns by a pattern, a position or a text.")
        if isinstance(node, exp.Identifier | exp.Var | exp.Literal):
            return self._misparsed_column(node)
        if isinstance(node, exp.Star):
            return {} if isinstance(node.parent, exp.Count) else self.whole.everything()
        if isinstance(node, exp.Column):
            if node.is_star:
                return (self.source(node.table) or self.whole).everything()
            in_date_function = isinstance(node.parent, exp.Anonymous) and _DATE_FUNCTION.search(
                node.parent.name
            )
            if in_date_function and node.name.lower() in _UNITS and not self.whole.find(node.name):
                return {}
            return self.value(node, aliases_too).inputs
        if isinstance(node, exp.Query):
            result = self.query(node, self)
            is_test = isinstance(node.parent, exp.Exists)
            return result.rows if is_test else result.rows | result.everything()
        return None

    def _misparsed_column(self, node: Any) -> Inputs:
        """Find a column reference that sqlglot parsed as something else."""
        parent, name = node.parent, exp.to_identifier(node.name)
        if isinstance(parent, exp.Lambda) and node.arg_key == "expressions":
            # In `f(payload -> 'a')` the arrow is JSON's, and the lambda never uses its name.
            uses = (each.name == node.name for each in parent.this.find_all(exp.Identifier))
            return {} if any(uses) else self.value(exp.column(name)).inputs
        if isinstance(parent, exp.Dot) and node.arg_key == "this":
            # `t.name.upper()` is a method of a column, or a function of a schema.
            parts = list(takewhile(lambda each: isinstance(each, exp.Identifier), _chain(parent)))
            if len(parts) > 1 and self.source(parts[0].name):
                return self.value(exp.column(parts[1].name, parts[0].name)).inputs
            if not self.whole.find(node.name) and not node.find_ancestor(exp.Lambda):
                found = self._unqualified(name, False)
                return (
                    weakened(found.inputs, "unknown", f"{node.name} may be a column.")
                    if found
                    else {}
                )
        elif node.arg_key != "unit" or node.name.lower() in _UNITS:
            return {}
        return merged(each.inputs for each in self.whole.find(node.name))

    def _unqualified(self, name: Any, aliases_too: bool) -> Value | None:
        aliases = Relation(self.aliases).find(name.name)
        if columns := self.whole.find(name.name, name.quoted):
            return _merge_values([*columns, *aliases] if aliases_too else columns)
        rest = _find_in(self.whole, name)
        outer = self.outer._unqualified(name, False) if self.outer else None
        other = _merge_values(aliases) if aliases else outer
        if not (rest and other):
            return rest or other
        # The name is ambiguous, because the table's columns are unknown.
        why = f"{name.name} may be a column of a table whose columns are not known."
        return Value(
            other.name, weakened(rest.inputs, "unknown", why) | other.inputs, other.expression
        )

    def _not_found(self, name: Any, sources: Sequence[Relation]) -> Value:
        why = f"{name.name} is no known column of what it reads."
        return Value(name.name, weakened(merged(s.everything() for s in sources), "unknown", why))


def _selects_dynamically(node: Any) -> bool:
    is_numbered = isinstance(node, exp.Parameter | exp.Placeholder) and node.name.isdigit()
    is_identifier_call = isinstance(node, exp.Func) and _IDENTIFIER.search(function_name(node))
    return bool(
        is_numbered or is_identifier_call or isinstance(node, exp.Columns | exp.PositionalColumn)
    )


def function_name(call: Any) -> str:
    return str(call.name if isinstance(call, exp.Anonymous) else call.sql_name())


def _chain(dot: Any) -> list[Any]:
    while isinstance(dot.parent, exp.Dot) and dot.arg_key == "this":
        dot = dot.parent
    return list(dot.flatten(unnest=False))


def _find_in(relation: Relation, name: Any) -> Value | None:
    if found := relation.find(name.name, name.quoted):
        return _merge_values(found)
    inputs = merged(rest.named(name.name) for rest in relation.rest)
    if len(relation.rest) > 1:
        why = f"{name.name} could be of several tables, whose columns are not known."
        inputs = weakened(inputs, "unknown", why)
    return Value(name.name, inputs) if relation.rest else None


def _merge_values(values: Sequence[Value]) -> Value:
    return Value(values[0].name, merged(each.inputs for each in values), values[0].expression)
