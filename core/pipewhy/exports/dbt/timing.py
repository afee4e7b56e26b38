"""What a dbt resource declares about time: the columns that date its rows, and its freshness."""

import re
from collections.abc import Iterator
from typing import Any

from pipewhy.exports.dbt.nodes import Node, field, text

_SECONDS = {"minute": 60, "hour": 3_600, "day": 86_400}
_NAME = re.compile(r'"[^"]+"|`[^`]+`|\[[^\]]+\]|[^\W\d][\w$]*')
_COLUMN = re.compile(rf"(?:{_NAME.pattern})(?:\.(?:{_NAME.pattern}))*")
_TYPE = r"\w[\w ]*(?:\(\d+\)[\w ]*)?"
_UNIT = "hour|day|week|month|year"
_CONVERSION = (
    rf"date(?:time)?|timestamp|(?:try_)?to_?(?:date|timestamp)\w*|convert_timezone|\w+_trunc"
    rf"|(?:{_UNIT})s?|toYYYYMM(?:DD)?|toStartOf\w+|toMonday"
)
#: Each leaves the time that it wraps the same, or rounds it.
_WRAPPERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(.+?) ?:: ?{_TYPE}",
        r"(.+) at time zone '[^']*'",
        rf"(?:try_|safe_)?cast ?\((.+) as {_TYPE}\)",
        rf"(?:{_CONVERSION}) ?\((?: ?'[^']*' ?,)*(.+?)(?:, ?(?:'[^']*'|{_UNIT}) ?)*\)",
        r"\((.+)\)",
    )
]
#: Text up to a comma that is not inside parentheses.
_LIST_ITEM = re.compile(r"(?:[^,()]|\((?:[^()]|\([^()]*\))*\))+")


def time_columns(node: Node) -> list[str]:
    """The best first. A partition column may hold no times, which only the table can show."""
    declared = (
        text(node.loaded_at_field) or text(node.setting("loaded_at_field")),
        text(node.setting("event_time")),
        *_partitions(node),
    )
    return list(dict.fromkeys(filter(None, map(_column_of, filter(None, declared)))))


def freshness_limit(node: Node) -> int | None:
    """`error_after` in seconds. Since dbt 1.9, `freshness` is under `config` as well."""
    limit = field(node.freshness or node.setting("freshness"), "error_after")
    count, unit = field(limit, "count"), _SECONDS.get(str(field(limit, "period")))
    return count * unit if unit and isinstance(count, int) and 0 <= count < 2**32 else None


def _partitions(node: Node) -> Iterator[str]:
    """BigQuery takes a mapping, Trino an array in SQL, and the others a list or one string."""
    settings = [
        node.setting("partition_by"),
        node.setting("partitioned_by"),
        field(node.setting("options"), "partition_by"),
        field(node.external, "partitions"),
    ]
    if properties := node.setting("properties"):
        arrays = (text(field(properties, key)) or "" for key in ("partitioning", "partitioned_by"))
        settings += [re.findall(r"'([^']+)'", array) for array in arrays]
    for declared in filter(None, settings):
        for each in declared if isinstance(declared, list) else [declared]:
            yield from _LIST_ITEM.findall(re.sub(r"^\((.*)\)$", r"\1", _expression(each) or ""))


def _expression(partition: Any) -> str | None:
    if str(field(partition, "data_type")).lower() == "int64":
        return None
    return text(field(partition, "field") or field(partition, "name") or partition)


def _column_of(expression: str) -> str | None:
    """The column that this names, casts or rounds. None for anything else, such as arithmetic."""
    expression = " ".join(expression.split())
    while not _COLUMN.fullmatch(expression):
        wrapped = next(filter(None, (each.fullmatch(expression) for each in _WRAPPERS)), None)
        if wrapped is None:
            return None
        expression = wrapped[1].strip()
    return ".".join(name.strip('"`[]') for name in _NAME.findall(expression))
