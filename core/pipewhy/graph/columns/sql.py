"""Column edges from one model's SQL.

sqlglot parses it. sqlglot's own `lineage` is not used, because it has no indirect edges and needs
every schema in advance.
"""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp

from pipewhy.graph.columns import nested, select_clauses, table_functions
from pipewhy.graph.columns.dialects import Dialect, dialect_of, preferring_columns
from pipewhy.graph.columns.edge import ANY, ColumnEdge
from pipewhy.graph.columns.expressions import Reader
from pipewhy.graph.columns.from_clause import FromClause
from pipewhy.graph.columns.pivots import pivoted
from pipewhy.graph.columns.query_output import (
    Input,
    Inputs,
    Relation,
    UnknownColumns,
    Unresolvable,
    Value,
    merged,
    opaque,
    weakened,
)
from pipewhy.graph.columns.select_scope import Scope

#: Gives the relation that the parts of a table's name stand for, if it is in the lineage.
Tables: TypeAlias = Callable[[Sequence[str]], Relation | None]

MOST_CHARACTERS = 500_000
_EPHEMERAL = "__dbt__cte__"

# Otherwise sqlglot prints warnings that quote the user's SQL.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def edges_of(sql: str, adapter: str, tables: Tables) -> list[ColumnEdge]:
    """The column edges of one query. Raises `Unresolvable` if it cannot be followed."""
    dialect = dialect_of(adapter)
    try:
        query = _parsed(sql, dialect.name)
        result = _Resolver(dialect, tables).query(query, None)
        spellings = Counter(each.name.casefold() for each in result.values)
        targets: list[tuple[str | None, Inputs, str | None]] = [
            (
                (spellings[each.name.casefold()] > 1 and each.exact) or each.name,
                each.inputs,
                each.expression and dialect.text(each.expression),
            )
            for each in result.values
        ]
    except RecursionError:
        raise Unresolvable("Its SQL is nested too deeply.") from None
    # Dialects produce unexpected syntax trees, and one such model must not fail the others.
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise Unresolvable("Its SQL has a form that pipewhy cannot follow.") from None
    # A table that only an unused CTE reads still gets an edge, so that it is not reported as
    # unknown.
    named = (tables([part.name for part in each.parts]) for each in query.find_all(exp.Table))
    rows = result.rows | merged(each.rows for each in named if each)
    if result.rest:
        why = "It selects * from several things whose columns are not known."
        unnamed = nested.uncertain([Value(ANY, each.every()) for each in result.rest], why)
        targets.append((ANY, unnamed.inputs, None))
    return [
        ColumnEdge(column, *each, note if each.role == "unknown" else expression or note)
        for column, inputs, expression in (*targets, (None, rows, None))
        for each, note in (inputs or {Input(None, None, "direct"): None}).items()
    ]


@lru_cache(maxsize=256)
def _parsed(sql: str, dialect: str) -> Any:
    if len(sql) > MOST_CHARACTERS:
        raise Unresolvable(f"Its SQL has over {MOST_CHARACTERS:,} characters.")
    try:
        statements = [each for each in sqlglot.parse(sql, dialect) if each]
    # On unexpected text, sqlglot raises more than its own exception types.
    except Exception:
        raise Unresolvable(f"Its SQL does not parse as {dialect or 'standard SQL'}.") from None
    queries = [each for each in statements if not isinstance(each, exp.Semicolon)]
    if len(queries) != 1 or not isinstance(queries[0], exp.Query | exp.Values | exp.Pivot):
        raise Unresolvable("Its SQL is not one query.")
    return queries[0]


@dataclass(frozen=True)
class _Resolver:
    """Resolves queries under the names that the WITH clauses around them define."""

    dialect: Dialect
    tables: Tables
    ctes: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)
    #: ClickHouse's `WITH expression AS name`.
    expressions: Sequence[Any] = ()

    def query(self, node: Any, outer: Scope | None) -> Relation:
        resolver = self._within(node, outer)
        scope = Scope(resolver.dialect, resolver.query, outer)
        result = resolver._unordered(node, scope)
        return _sorted_and_limited(node, scope, result)

    def _within(self, node: Any, outer: Scope | None) -> "_Resolver":
        found = self
        for setting in node.args.get("settings") or ():
            if setting.this.name == "prefer_column_name_to_alias":
                is_on = setting.expression.sql().strip("'").lower() in ("1", "true")
                own = dialect_of(self.dialect.name)
                found = replace(found, dialect=preferring_columns(own) if is_on else own)
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            if cte.args.get("scalar"):
                found = replace(found, expressions=[*found.expressions, cte])
            else:
                key = self.dialect.key(cte.args["alias"])
                found = found._with_cte(key, cache(partial(found._cte, cte, outer)))
        return found

    def _with_cte(self, key: str, relation: Callable[[], Relation]) -> "_Resolver":
        return replace(self, ctes={**self.ctes, key: relation})

    def _unordered(self, node: Any, scope: Scope) -> Relation:
        sources = FromClause(scope, self._table)
        if isinstance(node, exp.Select):
            if any(map(node.args.get, ("connect", "match"))):
                raise Unresolvable("Its SQL has a CONNECT BY or a MATCH_RECOGNIZE.")
            select_clauses.define_aliases(node, scope, self.expressions)
            if node.args.get("from_"):
                sources.add(node.args["from_"].this)
            sources.add_joins(node)
            sources.pivot_all(node)
            return select_clauses.selected(node, scope)
        if isinstance(node, exp.SetOperation):
            # A macro can write thousands of UNION arms. They nest to the left, too deep for
            # recursion.
            chain = [node]
            while isinstance(arm := chain[-1].this, exp.SetOperation) and not arm.args.get("with_"):
                chain.append(arm)
            result = self.query(arm, scope.outer)
            for each in reversed(chain):
                right = self.query(each.expression, scope.outer)
                result = _set_operation(each, result, right, self.dialect)
            return result
        if isinstance(node, exp.Values):
            found = table_functions.values_list(node, Reader(scope))
            return found.renamed(self.dialect.column_names(node))
        if isinstance(node, exp.Pivot):
            sources.add(node.this)
            return pivoted(node, scope)
        if isinstance(node, exp.Subquery) and not any(map(node.args.get, ("joins", "pivots"))):
            return self.query(node.this, scope.outer)
        sources.add(node)
        return scope.whole

    def _cte(self, cte: Any, outer: Scope | None) -> Relation:
        name, key = cte.alias.casefold(), self.dialect.key(cte.args["alias"])
        # dbt inlines an ephemeral model as a CTE, but in the lineage it is a separate artifact.
        if name.startswith(_EPHEMERAL) and (model := self.tables([name.removeprefix(_EPHEMERAL)])):
            return model
        body, names = cte.this.unnest(), self.dialect.column_names(cte)
        is_recursive = (
            key not in self.ctes
            and (cte.parent.args.get("recursive") or not self.dialect.says_recursive)
            and isinstance(body, exp.SetOperation)
            and any(not t.db and t.name.casefold() == name for t in body.find_all(exp.Table))
        )
        if not is_recursive:
            return self.query(cte.this, outer).renamed(names)
        # Each pass over a recursive CTE can carry a dependency one column further.
        result = self.query(body.this, outer).renamed(names)
        for _ in range(len(result.values) + 1):
            result = self._with_cte(key, partial(replace, result)).query(body, outer).renamed(names)
        return result

    def _table(self, node: Any) -> Relation | None:
        if not isinstance(node.this, exp.Identifier | exp.Dot):
            # dbt-duckdb's external sources are calls, such as `read_csv('orders.csv')`.
            return node.this and self.tables([self.dialect.text(node.this)])
        parts = [part.name for part in node.parts]
        cte = self.ctes.get(self.dialect.key(node.this)) if len(parts) == 1 else None
        return cte() if cte else self.tables(parts) or _undeclared_table(parts)


def _sorted_and_limited(node: Any, scope: Scope, result: Relation) -> Relation:
    """An order decides rows only where they are cut off."""
    dialect = scope.dialect
    if not isinstance(node, exp.Select):
        scope = Scope(dialect, scope.query, scope.outer, whole=result)
    limits = list(filter(None, map(node.args.get, ("limit", "offset"))))
    order = node.args.get("order") or node.args.get("sort")
    if order and (limits or node.parent):
        names = [] if isinstance(node, exp.Select) else order.find_all(exp.Column)
        if limits and not all(result.find(dialect.name_of(each)) for each in names):
            raise Unresolvable("Its SQL orders a subquery by what that does not select.")
        keys = select_clauses.key_inputs(order, "order", scope, result)
        result = replace(result, order=weakened(keys, "indirect", dialect.text(order)))
    for each in limits:
        result = result.decided_by(result.order | Reader(scope).inputs(each), dialect.text(each))
    return result


def _set_operation(node: Any, left: Relation, right: Relation, dialect: Dialect) -> Relation:
    rows, both = left.rows | right.rows, left.everything() | right.everything()
    if node.args.get("by_name"):
        result = _united_by_name(node, left, right, dialect)
        both = result.everything()
    if not isinstance(node, exp.Union):
        result = replace(left, rows=rows)
    elif left.row and right.row:
        row = nested.either([left.row, right.row])
        result = replace(nested.fields(row), rows=rows, row=row)
    elif not node.args.get("by_name"):
        result = _united_by_position(left, right)
    keeps_all = isinstance(node, exp.Union) and not node.args.get("distinct")
    return result if keeps_all else result.decided_by(both, node.key.upper())


def _united_by_position(left: Relation, right: Relation) -> Relation:
    if left.rest or right.rest:
        why = "It unites by position what comes from a *."
        return opaque([left, right], why, [each.own_name for each in left.values])
    if len(left.values) != len(right.values):
        raise Unresolvable("The sides of its UNION differ in their known columns.")
    values = [nested.either(pair) for pair in zip(left.values, right.values, strict=True)]
    return Relation(values, (), left.rows | right.rows)


def _united_by_name(node: Any, left: Relation, right: Relation, dialect: Dialect) -> Relation:
    """BigQuery can keep only the listed columns, the left side's, or those of both sides."""
    names = [each.own_name for each in left.values]
    if listed := node.args.get("on"):
        names = [dialect.name_of(each) for each in listed]
    elif str(node.args.get("kind")).upper() == "INNER":
        names = [each for each in names if nested.column(right, each)]
    elif str(node.args.get("side")).upper() != "LEFT":
        names += [each.own_name for each in right.values if not left.find(each.own_name)]
    values = [
        nested.either([v for side in (left, right) if (v := nested.column(side, name))]).named(name)
        for name in names
    ]
    return Relation(values, () if listed else [*left.rest, *right.rest], left.rows | right.rows)


def _undeclared_table(parts: Sequence[str]) -> Relation:
    why = f"It reads {'.'.join(parts)}, which is not among its declared inputs."
    inputs: Inputs = {Input(None, None, "unknown"): why}
    return Relation((), [UnknownColumns(None, inputs)], inputs)
