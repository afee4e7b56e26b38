"""Column edges from one model's SQL.

sqlglot parses it. sqlglot's own `lineage` is not used, because it has no indirect edges and needs
every schema in advance.
"""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp

from pipewhy.graph.columns.edge import ANY, ColumnEdge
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
from pipewhy.graph.columns.select_scope import Scope, function_name

#: Gives the relation that the parts of a table's name stand for, if it is in the lineage.
Tables: TypeAlias = Callable[[Sequence[str]], Relation | None]
_Ctes: TypeAlias = Mapping[str, Callable[[], Relation]]

MOST_CHARACTERS = 500_000
_LONGEST_NOTE = 240
_EPHEMERAL = "__dbt__cte__"
_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "greenplum": "postgres"}
_SET_RETURNING = re.compile(
    r"(?i)unnest|explod|^inline|^stack|generate_s|_elements|_each|_to_table|set$|_matches|_keys"
    r"|path_query"
)
_ROW_CLAUSES = ("prewhere", "where", "having", "qualify")

# Otherwise sqlglot prints warnings that quote the user's SQL.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def edges_of(sql: str, adapter: str, tables: Tables) -> list[ColumnEdge]:
    """The column edges of one query. Raises `Unresolvable` if it cannot be followed."""
    dialect = _DIALECTS.get(adapter, adapter)
    resolver = _Resolver(dialect if sqlglot.Dialect.get(dialect) else "", tables)
    try:
        result = resolver.query(query := _parsed(sql, resolver.dialect), None, {})
        targets: list[tuple[str | None, Inputs, str | None]] = [
            (each.name, each.inputs, each.expression and resolver.text(each.expression))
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
    targets += [(ANY, rest.every(), None) for rest in result.rest] + [(None, rows, None)]
    return [
        ColumnEdge(column, *each, note if each.role == "unknown" else expression or note)
        for column, inputs, expression in targets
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
    if len(queries) != 1 or not isinstance(queries[0], exp.Query | exp.Values):
        raise Unresolvable("Its SQL is not one query.")
    return queries[0]


class _Resolver:
    def __init__(self, dialect: str, tables: Tables) -> None:
        self.dialect, self._tables = dialect, tables

    def text(self, node: Any) -> str:
        sql = " ".join(node.sql(self.dialect, comments=False).split())
        return sql if len(sql) <= _LONGEST_NOTE else sql[: _LONGEST_NOTE - 1] + "…"

    def query(self, node: Any, outer: Scope | None, ctes: _Ctes) -> Relation:
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            ctes = {**ctes, cte.alias.casefold(): cache(partial(self._cte, cte, outer, ctes))}
        scope = Scope(partial(self.query, ctes=ctes), outer)
        if isinstance(node, exp.Select):
            result = self._select(node, scope, ctes)
        elif isinstance(node, exp.SetOperation):
            # A macro can write thousands of UNION arms. They nest to the left, too deep for
            # recursion.
            chain = [node]
            while isinstance(arm := chain[-1].this, exp.SetOperation) and not arm.args.get("with_"):
                chain.append(arm)
            result = self.query(arm, outer, ctes)
            for each in reversed(chain):
                result = self._set_operation(each, result, self.query(each.expression, outer, ctes))
        elif isinstance(node, exp.Subquery) and not node.args.get("joins"):
            result = self.query(node.this, outer, ctes)
        else:
            self._add_source(node, scope, ctes)
            return scope.whole
        return self._limited(node, scope, result)

    def _limited(self, node: Any, scope: Scope, result: Relation) -> Relation:
        """An order only matters where rows are cut off, or are made into an array."""
        limits = list(filter(None, map(node.args.get, ("limit", "offset"))))
        for each in limits:
            result = self._with_row_inputs(result, each, scope.inputs(each))
        if not (
            (order := node.args.get("order")) and (limits or isinstance(node.parent, exp.Array))
        ):
            return result
        scope.aliases = list(result.values)
        names = [] if isinstance(node, exp.Select) else order.find_all(exp.Column)
        if not all(result.find(each.name) for each in names):
            raise Unresolvable("Its SQL orders a subquery by what that does not select.")
        return self._with_row_inputs(result, order, self._keys(order, scope, result))

    def _cte(self, cte: Any, outer: Scope | None, ctes: _Ctes) -> Relation:
        name, names = cte.alias.casefold(), cte.alias_column_names
        # dbt inlines an ephemeral model as a CTE, but in the lineage it is a separate artifact.
        if name.startswith(_EPHEMERAL) and (model := self._tables([name.removeprefix(_EPHEMERAL)])):
            return model
        body = cte.this.unnest()
        reads_itself = any(not t.db and t.name.casefold() == name for t in body.find_all(exp.Table))
        if name in ctes or not (reads_itself and isinstance(body, exp.SetOperation)):
            return self.query(cte.this, outer, ctes).renamed(names)
        # Each pass over a recursive CTE can carry a dependency one column further.
        result = self.query(body.this, outer, ctes).renamed(names)
        for _ in range(len(result.values) + 1):
            result = self.query(body, outer, {**ctes, name: partial(replace, result)}).renamed(
                names
            )
        return result

    def _set_operation(self, node: Any, left: Relation, right: Relation) -> Relation:
        both = left.everything() | right.everything()
        if not isinstance(node, exp.Union):
            result = replace(left, rows=left.rows | right.rows)
        elif left.rest or right.rest:
            why = "It unites by position what comes from a *."
            result = opaque([left, right], why, [each.name for each in left.values])
        else:
            if node.args.get("by_name"):
                added = [each for each in right.values if not left.find(each.name)]
                pairs = [[each, *right.find(each.name)] for each in (*left.values, *added)]
            elif len(left.values) == len(right.values):
                pairs = [list(pair) for pair in zip(left.values, right.values, strict=True)]
            else:
                raise Unresolvable("The sides of its UNION differ in their known columns.")
            values = [replace(p[0], inputs=merged(each.inputs for each in p)) for p in pairs]
            result = Relation(values, (), left.rows | right.rows)
        keeps_all = isinstance(node, exp.Union) and not node.args.get("distinct")
        return result if keeps_all else self._with_row_inputs(result, node.key.upper(), both)

    def _select(self, node: Any, scope: Scope, ctes: _Ctes) -> Relation:
        clauses = node.args
        if any(map(clauses.get, ("connect", "match", "pivots"))):
            raise Unresolvable("Its SQL has a CONNECT BY, a MATCH_RECOGNIZE or a PIVOT.")
        if clauses.get("from_"):
            self._add_source(clauses["from_"].this, scope, ctes)
        self._add_joins(node, scope, ctes)
        scope.windows = {each.name.casefold(): each for each in clauses.get("windows") or ()}
        rest: list[UnknownColumns] = []
        for each in node.expressions:
            if isinstance(each, exp.Star) or (isinstance(each, exp.Column) and each.is_star):
                starred = self._star(each, scope)
                scope.aliases += starred.values
                rest += starred.rest
            else:
                scope.aliases.append(self._projected(each, scope))
        result = Relation(list(scope.aliases), rest, scope.whole.rows)
        for each in node.expressions:
            for call in filter(_is_set_returning, each.find_all(exp.Func)):
                result = self._with_row_inputs(result, call, scope.inputs(*call.args.values()))
        for clause in filter(None, map(clauses.get, _ROW_CLAUSES)):
            is_late = not isinstance(clause, exp.Where)
            result = self._with_row_inputs(
                result, clause, scope.inputs(clause, aliases_too=is_late)
            )
        if group := clauses.get("group"):
            plain = [
                e for e in node.expressions if group.args.get("all") and not _aggregates(e, node)
            ]
            result = self._with_row_inputs(
                result, group, self._keys(group, scope, result) | scope.inputs(plain)
            )
        if distinct := clauses.get("distinct"):
            on = [distinct.args["on"], clauses.get("order")] if distinct.args.get("on") else []
            keys = merged(self._keys(each, scope, result) for each in on if each)
            result = self._with_row_inputs(result, distinct, keys if on else result.everything())
        return result

    def _projected(self, node: Any, scope: Scope) -> Value:
        inner = node.unalias()
        if isinstance(inner, exp.Column) and not inner.is_star:
            value = scope.value(inner)
            keeps_source_name = not node.alias and value.name.casefold() == inner.name.casefold()
            return value if keeps_source_name else replace(value, name=node.alias_or_name)
        if isinstance(inner, exp.Dot) and inner.is_star:
            raise Unresolvable("Its SQL unpacks a struct with *.")
        name = node.alias or (inner.this.name if isinstance(inner, exp.Cast) else "")
        return Value(name or self.text(inner), scope.inputs(inner), inner)

    def _star(self, node: Any, scope: Scope) -> Relation:
        star = node.this if isinstance(node, exp.Column) else node
        source = scope.source(node.table) if isinstance(node, exp.Column) else scope.whole
        if source is None:
            raise Unresolvable("Its SQL unpacks a struct with *.")
        left_out = [
            value
            for each in star.args.get("except_") or ()
            for value in ((each.text("table") and scope.source(each.text("table"))) or source).find(
                each.name
            )
        ]
        changed = {each.alias.casefold(): each for each in star.args.get("replace") or ()}
        changed |= {each.this.name.casefold(): each for each in star.args.get("rename") or ()}
        values = [
            self._projected(changed.pop(name), scope) if name in changed else each
            for each in source.values
            for name in [each.name.casefold()]
            if all(each is not other for other in left_out)
        ]
        return Relation(
            [*values, *(self._projected(e, scope) for e in changed.values())], source.rest
        )

    def _keys(self, clause: Any, scope: Scope, result: Relation) -> Inputs:
        """The inputs of a GROUP BY or similar, where a number is a position in the select list."""
        found = [scope.inputs(clause, aliases_too=True)]
        holders = (exp.Group, exp.Ordered, exp.Tuple, exp.Rollup, exp.Cube)
        for each in clause.find_all(exp.Literal, exp.Var):
            if isinstance(each.parent, holders) and (each.is_int or each.name.upper() == "ALL"):
                is_placed = each.is_int and not result.rest and int(each.name) <= len(result.values)
                found.append(
                    result.values[int(each.name) - 1].inputs if is_placed else result.everything()
                )
        return merged(found)

    def _with_row_inputs(self, relation: Relation, clause: Any, inputs: Inputs) -> Relation:
        note = clause if isinstance(clause, str) else self.text(clause)
        return replace(relation, rows=weakened(inputs, "indirect", note) | relation.rows)

    def _add_joins(self, node: Any, scope: Scope, ctes: _Ctes) -> None:
        for join in node.args.get("joins") or ():
            left = scope.whole
            right = self._add_source(join.this, scope, ctes)
            shared = [each.name for each in join.args.get("using") or ()]
            if join.method == "NATURAL":
                if left.rest or right.rest:
                    raise Unresolvable("Its NATURAL JOIN is of tables whose columns are not known.")
                shared = [each.name for each in left.values if right.find(each.name)]
            condition = [join.args.get(key) for key in ("on", "match_condition")]
            keys = {name: [_key(side, name) for side in (left, right)] for name in shared}
            inputs = merged(
                [scope.inputs(condition), *(v.inputs for k in keys.values() for v in k)]
            )
            on = next(filter(None, condition), None)
            note = f"JOIN ON {self.text(on)}" if on else f"JOIN USING ({', '.join(shared)})"
            whole = (
                replace(left, rows=scope.whole.rows)
                if join.kind in ("SEMI", "ANTI")
                else scope.whole
            )
            scope.whole = self._with_row_inputs(
                _with_using_columns(whole, keys, join.side), note, inputs
            )
        for lateral in node.args.get("laterals") or ():
            self._add_source(lateral, scope, ctes)

    def _add_source(self, node: Any, scope: Scope, ctes: _Ctes) -> Relation:
        is_bracket = (
            isinstance(node, exp.Subquery) and not node.alias and not node.args.get("joins")
        )
        if is_bracket and isinstance(node.this, exp.Table | exp.Subquery):
            return self._add_source(node.this, scope, ctes)
        found = self._source(node, scope, ctes)
        alias = node.alias or (node.name if isinstance(node, exp.Table) else "")
        for pivot in node.args.get("pivots") or ():
            found, alias = (
                opaque([found], "Its SQL has a PIVOT or an UNPIVOT."),
                pivot.alias or alias,
            )
        whole = scope.whole
        scope.sources.append((alias, found))
        scope.whole = Relation(
            [*whole.values, *found.values], [*whole.rest, *found.rest], whole.rows | found.rows
        )
        if isinstance(node, exp.Table | exp.Subquery):
            self._add_joins(node, scope, ctes)
        return found

    def _source(self, node: Any, scope: Scope, ctes: _Ctes) -> Relation:
        inner, names = node.this if isinstance(node, exp.Lateral) else node, node.alias_column_names
        if isinstance(inner, exp.Query):
            # Its joins are those of the brackets around it.
            inner = (
                inner.this if isinstance(inner, exp.Subquery) and inner.args.get("joins") else inner
            )
            return self.query(inner, scope, ctes).renamed(names)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            parts = [part.name for part in node.parts]
            cte = ctes.get(parts[0].casefold()) if len(parts) == 1 else None
            return (cte() if cte else self._tables(parts) or _undeclared_table(parts)).renamed(
                names
            )
        # dbt-duckdb's external sources are calls, such as `read_csv('orders.csv')`.
        if (
            isinstance(node, exp.Table)
            and node.this
            and (found := self._tables([self.text(node.this)]))
        ):
            return found.renamed(names)
        if isinstance(inner, exp.Pivot) or inner.find(exp.Table) not in (None, inner):
            raise Unresolvable("Its SQL has a PIVOT, or hands a table to a function.")
        # A function or a list of values, all of whose columns come from its arguments.
        inputs = scope.inputs(*inner.args.values())
        names = [*names, *filter(None, [node.text("offset")])]
        rest = (
            []
            if names and isinstance(node, exp.Values | exp.Lateral)
            else [UnknownColumns(None, inputs)]
        )
        values = [Value(name, inputs, inner) for name in names or filter(None, [node.alias])]
        is_closed = names and self.dialect != "bigquery"
        return self._with_row_inputs(Relation(values, () if is_closed else rest), inner, inputs)


def _is_set_returning(call: Any) -> bool:
    return bool(_SET_RETURNING.search(function_name(call)))


def _aggregates(node: Any, select: Any) -> bool:
    return any(each.parent_select is select for each in node.find_all(exp.AggFunc))


def _undeclared_table(parts: Sequence[str]) -> Relation:
    why = f"It reads {'.'.join(parts)}, which is not among its declared inputs."
    inputs: Inputs = {Input(None, None, "unknown"): why}
    return Relation((), [UnknownColumns(None, inputs)], inputs)


def _key(side: Relation, name: str) -> Value:
    found = side.find(name)
    inputs = [each.inputs for each in found] or [rest.named(name) for rest in side.rest]
    return Value(found[0].name if found else name, merged(inputs))


def _with_using_columns(
    whole: Relation, keys: Mapping[str, Sequence[Value]], side: str
) -> Relation:
    """Each column of a USING once, with the values of the side that always has it."""
    kept = {"FULL": slice(2), "RIGHT": slice(1, 2)}.get(side, slice(1))
    shared = {
        name.casefold(): replace(pair[0], inputs=merged(each.inputs for each in pair[kept]))
        for name, pair in keys.items()
    }
    pending, values = dict(shared), []
    for each in whole.values:
        if (name := each.name.casefold()) not in shared or name in pending:
            values.append(pending.pop(name, each))
    return replace(whole, values=[*pending.values(), *values])
