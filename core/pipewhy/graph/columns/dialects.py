"""How each engine reads a name, and how it names and orders the columns that it makes.

The rules of DuckDB, PostgreSQL, SQLite, ClickHouse, BigQuery, Spark and Trino are tested by running
queries. Snowflake's are from its docs. The others are untested, and `unsure` where engines differ.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import sqlglot

from pipewhy.graph.columns.query_output import Name

#: Where a name stands. `group` and `order` are for a name that is a whole key, and `aggregate` is
#: for the arguments of one in HAVING, QUALIFY or ORDER BY.
Clause: TypeAlias = Literal[
    "select",
    "on",
    "where",
    "group",
    "group_expression",
    "having",
    "qualify",
    "order",
    "order_expression",
    "aggregate",
]
#: Which is meant where a column and an alias of the select list have one name. `grouped` is the
#: column if the query groups by it, and else the alias.
Winner: TypeAlias = Literal["column", "alias", "grouped", "unsure"]

_LONGEST_NOTE = 240
_ADAPTERS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "greenplum": "postgres"}
_COLUMN_FIRST: Mapping[Clause, Winner] = {
    "select": "column",
    "on": "column",
    "where": "column",
    "group": "column",
    "group_expression": "column",
    "having": "column",
    "qualify": "column",
    "order": "alias",
    "order_expression": "column",
    "aggregate": "column",
}
_UNSURE: Mapping[Clause, Winner] = {
    **_COLUMN_FIRST,
    "having": "unsure",
    "qualify": "unsure",
    "order_expression": "unsure",
}


@dataclass(frozen=True)
class Dialect:
    #: sqlglot's name for it.
    name: str = ""
    #: A clause that is left out cannot see aliases at all.
    winners: Mapping[Clause, Winner] = field(default_factory=lambda: {**_UNSURE, "group": "unsure"})
    #: How it stores a name without quotes. None if it ignores case.
    fold: Callable[[str], str] | None = None
    #: Names that no table lists, and that no table's column can have.
    pseudo_columns: str = "(?!)"
    #: Names that no table lists, and that a column of the same name hides.
    fallback_names: str = "(?!)"
    #: A table's alias stands for its whole row.
    has_row_values: bool = False
    #: `*` starts with the columns of a USING. Otherwise they keep their place in the left table.
    using_first: bool = True
    #: A CTE reads itself only after WITH RECURSIVE.
    says_recursive: bool = False
    #: The name of a column that repeats another's.
    repeated: str | None = None
    #: The names of the columns of VALUES: a prefix and the first number.
    values_columns: tuple[str, int] = ("column", 1)

    def name_of(self, node: Any) -> Name:
        """`node` is an identifier, or something that is named by one."""
        if node.key not in ("identifier", "literal", "var"):
            node = node.this
        text = node.name
        if self.fold is None:
            return Name(text)
        return Name(text, self.fold(text) if node.args.get("quoted") is False else text)

    def key(self, node: Any) -> str:
        """Equal for two names in a query that mean the same."""
        text, exact = self.name_of(node)
        return exact or text.casefold()

    def column_names(self, node: Any) -> list[Name]:
        """The names in an alias such as `t(a, b)`."""
        alias = node.args.get("alias")
        return [self.name_of(each) for each in alias.args.get("columns") or ()] if alias else []

    def is_pseudo_column(self, name: str, as_last_resort: bool = False) -> bool:
        pattern = self.fallback_names if as_last_resort else self.pseudo_columns
        return bool(re.fullmatch(pattern, name, re.IGNORECASE))

    def text(self, node: Any) -> str:
        sql = " ".join(node.sql(self.name, comments=False).split())
        return sql if len(sql) <= _LONGEST_NOTE else sql[: _LONGEST_NOTE - 1] + "…"


_SPARK = Dialect(
    says_recursive=True,
    winners={
        "select": "column",
        "group": "column",
        "group_expression": "column",
        "having": "grouped",
        "qualify": "unsure",
        "order": "alias",
        "order_expression": "alias",
        "aggregate": "column",
    },
    fallback_names="_metadata",
    values_columns=("col", 1),
)
_TRINO = Dialect(
    says_recursive=True,
    winners={"order": "alias", "order_expression": "alias"},
    pseudo_columns=r"\$(path|bucket|partition|file_size|file_modified_time)",
    values_columns=("_col", 0),
)
_TSQL = Dialect(winners={"order": "alias"})
_DIALECTS = {
    "bigquery": Dialect(
        says_recursive=True,
        winners={
            "group": "alias",
            "group_expression": "column",
            "having": "alias",
            "qualify": "alias",
            "order": "alias",
            "order_expression": "alias",
            "aggregate": "alias",
        },
        pseudo_columns="_table_suffix|_partitiontime|_partitiondate|_file_name",
        has_row_values=True,
    ),
    "clickhouse": Dialect(
        says_recursive=True,
        winners=dict.fromkeys(_COLUMN_FIRST, "alias"),
        fold=str,
        fallback_names=(
            "_(part|part_index|part_offset|part_uuid|partition_id|block_number|block_offset"
            "|sample_factor|row_exists|shard_num|table|database|path|file|size|time|etag)"
        ),
        values_columns=("c", 1),
    ),
    "duckdb": Dialect(
        says_recursive=True,
        winners={**_COLUMN_FIRST, "having": "grouped"},
        fallback_names="rowid|filename|file_row_number|file_index|user|current_role",
        has_row_values=True,
        using_first=False,
        repeated="{}_{}",
        values_columns=("col", 0),
    ),
    "postgres": Dialect(
        says_recursive=True,
        winners={"group": "column", "order": "alias"},
        fold=str.lower,
        pseudo_columns="ctid|xmin|xmax|cmin|cmax|tableoid",
        fallback_names="user|current_role",
        has_row_values=True,
    ),
    "redshift": Dialect(
        says_recursive=True,
        winners=_UNSURE,
        pseudo_columns=r"\$(path|size|spectrum_oid)",
        fallback_names="oid|insertxid|deletexid|user|current_user_id",
    ),
    "snowflake": Dialect(
        winners={**_COLUMN_FIRST, "order_expression": "unsure"},
        fold=str.upper,
        pseudo_columns=r"metadata\$\w+",
    ),
    "sqlite": Dialect(
        winners={clause: each for clause, each in _COLUMN_FIRST.items() if clause != "select"},
        fallback_names="rowid|oid|_rowid_",
        using_first=False,
        repeated="{}:{}",
    ),
    "oracle": Dialect(winners=_UNSURE, fold=str.upper, pseudo_columns="rowid|rownum|ora_rowscn"),
    **dict.fromkeys(("spark", "databricks"), _SPARK),
    **dict.fromkeys(("trino", "presto", "athena"), _TRINO),
    **dict.fromkeys(("tsql", "fabric"), _TSQL),
}


def dialect_of(adapter: str) -> Dialect:
    name = _ADAPTERS.get(adapter, adapter)
    return replace(_DIALECTS.get(name, Dialect()), name=name if sqlglot.Dialect.get(name) else "")


def preferring_columns(dialect: Dialect) -> Dialect:
    """ClickHouse's rules under its setting `prefer_column_name_to_alias`."""
    return replace(dialect, winners=_COLUMN_FIRST)
