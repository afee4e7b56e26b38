"""One query to paste, which shows a finding in the table itself. No data value goes into it."""

import re

from pipewhy.capture.table import quoted
from pipewhy.metrics.profile import Profile
from pipewhy.triage import Finding

#: Words that a column may well be called, and that some engine reserves.
_RESERVED = re.compile(
    r"all|and|any|as|asc|between|by|case|check|column|current_date|current_time|default|desc"
    r"|distinct|end|except|from|group|having|in|index|interval|is|join|key|left|like|limit|not"
    r"|null|offset|on|or|order|primary|range|references|right|rows|select|set|table|then|to"
    r"|union|unique|user|using|values|when|where|window|with"
)


def confirming_query(
    table: str, finding: Finding, profile: Profile, time_column: str | None
) -> str:
    source = ".".join(map(_name, table.split(".")))
    if finding.kind == "duplicates" and finding.column:
        key = ", ".join(map(_name, finding.column.split(" + ")))
        return f"SELECT {key}, count(*) FROM {source} GROUP BY {key} HAVING count(*) > 1 LIMIT 20"
    if finding.family == "schema":
        return f"SELECT * FROM {source} LIMIT 5"
    column = (
        _column(finding.column, profile)
        if finding.column in profile.columns and finding.column
        else None
    )
    measures = ["count(*)"]
    if column and finding.column:
        is_number = profile.columns[finding.column].kind == "number"
        if finding.family == "nulls":
            measures.append(f"count({column})")
        elif is_number and finding.kind != "value":
            measures += [f"avg({column})", f"min({column})", f"max({column})"]
        elif finding.family == "dates":
            measures += [f"min({column})", f"max({column})"]
        else:
            return f"SELECT {column}, count(*) FROM {source} GROUP BY 1 ORDER BY 2 DESC LIMIT 50"
    if time_column is None:
        return f"SELECT {', '.join(measures)} FROM {source}"
    day = f"CAST({_column(time_column, profile)} AS DATE)"
    limit = "" if finding.family == "history" else " LIMIT 10"
    return f"SELECT {day}, {', '.join(measures)} FROM {source} GROUP BY 1 ORDER BY 1 DESC{limit}"


def _column(name: str, profile: Profile) -> str:
    struct, _, field = name.rpartition(".")
    return (
        f"({_column(struct, profile)}).{_name(field)}" if struct in profile.columns else _name(name)
    )


def _name(name: str) -> str:
    """Bare where that is safe, since engines differ in their quotes and in what those do."""
    plain = re.fullmatch(r"[a-z_][a-z0-9_]*|[A-Z_][A-Z0-9_]*", name)
    return name if plain and not _RESERVED.fullmatch(name.lower()) else quoted(name)
