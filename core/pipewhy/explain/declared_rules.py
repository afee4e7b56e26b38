"""Holds the metrics against dbt's generic tests, whether or not dbt has run those."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from pipewhy.errors import listed
from pipewhy.graph.names import match_case
from pipewhy.metrics import Metrics
from pipewhy.metrics.totals import number_label
from pipewhy.triage import Finding
from pipewhy.triage.forecast import BREAK_LASTS
from pipewhy.triage.sentences import as_date, counted, date_span, finding

#: A row of the fact `rules`.
Rule = Mapping[str, Any]


class DeclaredRules:
    """`tables` has each artifact's table, and `parents` gives the artifacts that one reads."""

    def __init__(
        self,
        metrics: Metrics,
        place: int,
        tables: Mapping[str, str],
        parents: Callable[[str], Sequence[str]],
    ) -> None:
        self._tables, self._parents, self._metrics = tables, parents, metrics
        is_whole = pl.col("period").is_null() & (pl.col("place") <= place)
        self._read = set(metrics.tables.filter(place=place)["table"])
        self._columns = metrics.columns.filter(is_whole).rows_by_key("table", named=True)
        values = metrics.segments.filter(is_whole, by="value").group_by("table", "column", "place")
        self._values = {
            (table, column, at): dict(zip(labels, counts, strict=True))
            for table, column, at, labels, counts in values.agg("segment", "amount").iter_rows()
        }
        self._place = place

    def broken(self, rules: pl.DataFrame, recent: int) -> Iterator[tuple[str, Finding]]:
        """Also in each table above that breaks the rule alike, since the fault is then there."""
        for rule in rules.iter_rows(named=True):
            own = self._violation(rule, rule["id"])
            pending = [rule["id"]] if own else []
            for artifact in pending:
                rows, since, said = self._violation(rule, artifact) or (0, 0, "")
                if own and rows == own[0]:
                    yield artifact, self._finding(rule, artifact, since, said, recent)
                    pending += [each for each in self._parents(artifact) if each not in pending]

    def _finding(self, rule: Rule, artifact: str, since: int, said: str, recent: int) -> Finding:
        column, days = self._name(artifact, rule["columns"]), self._days(rule, artifact)
        declared = f"the test {rule['test']}" if rule["test"] else "its unique_key"
        dated = f" dated {date_span(days)}" if days else ""
        # A warning that has always been there is ignored by habit, and a new one is not.
        is_break = since >= recent and (rule["severity"] != "warn" or days is not None)
        return finding(
            "test",
            column if len(rule["columns"]) == 1 else None,
            since=since,
            sentence=f"{column} {said}{dated}, against {declared}.",
            segment=rule["test"],
            days=days,
            is_drift=not is_break,
        )

    def _violation(self, rule: Rule, artifact: str) -> tuple[float, int, str] | None:
        """How many rows break the rule, since which place some have, and how."""
        found = None
        for row in reversed(self._versions(artifact, rule["columns"], rule["rule"] == "unique")):
            if not (now := self._check(rule, row)):
                break
            found = (found[0] if found else now[0]), row["place"], (found[2] if found else now[1])
        return found

    def _check(self, rule: Rule, row: Mapping[str, Any]) -> tuple[float, str] | None:
        if rule["rule"] == "not_null" and row["nulls"]:
            return row["nulls"], f"is null in {counted(row['nulls'], 'row')}"
        if rule["rule"] == "unique" and row["duplicates"]:
            return row["duplicates"], f"repeats in {counted(row['duplicates'], 'row')}"
        if rule["rule"] == "accepted_values":
            return self._strangers(row, {_label(each, row["kind"]) for each in rule["values"]})
        parents = self._versions(rule["to"], [rule["field"]]) if rule["to"] else []
        parent = next((each for each in reversed(parents) if each["place"] <= row["place"]), None)
        # An input that changed later may have caught up, which its latest version shows.
        parent = parents[-1] if parent and row["place"] == self._last_place(row) else parent
        if not parent or parent["kind"] != row["kind"]:
            return None
        if parent["distinct"] and row["distinct"]:
            return self._strangers(row, set(self._counts(parent)))
        if row["kind"] == "number" and None not in (row["high"], parent["high"]):
            end = "high" if row["high"] > parent["high"] else "low"
            if row["high"] > parent["high"] or row["low"] < parent["low"]:
                return row[end], f"is {number_label(row[end])} in some rows"
        return None

    def _strangers(self, row: Mapping[str, Any], known: set[str]) -> tuple[float, str] | None:
        strangers = {label: n for label, n in self._counts(row).items() if label not in known}
        rows = sum(strangers.values())
        return (rows, f"is {listed(sorted(strangers))} in {counted(rows, 'row')}") if rows else None

    def _counts(self, row: Mapping[str, Any]) -> Mapping[str, float]:
        return self._values.get((row["table"], row["column"], row["place"]), {})

    def _last_place(self, row: Mapping[str, Any]) -> int:
        return int(self._columns[row["table"]][-1]["place"])

    def _name(self, artifact: str, columns: Sequence[str]) -> str:
        known = {each["column"] for each in self._columns.get(self._tables.get(artifact), ())}
        return " + ".join(match_case(columns, sorted(known)))

    def _versions(
        self, artifact: str, columns: Sequence[str], is_key: bool = False
    ) -> list[dict[str, Any]]:
        """A column's figures at each place where its table changed. Empty if it is gone now."""
        table, name = self._tables.get(artifact), self._name(artifact, columns)
        every = self._columns.get(table, []) if table in self._read else []
        # A key of one column counts two nulls as a repeat, and dbt's test does not.
        own: list[dict[str, Any]] = [
            each | {"table": table}
            for each in every
            if each["column"] == name and (each["kind"] == "key") == (len(columns) > 1)
        ]
        if is_key and own and own[-1]["duplicates"] is None:
            keys = {e["place"]: e for e in every if (e["column"], e["kind"]) == (name, "key")}
            for each in own:
                repeats = keys.get(each["place"], {}).get("duplicates") or 0
                each["duplicates"] = max(repeats - max(each["nulls"] - 1, 0), 0)
        return own if own and own[-1]["place"] == every[-1]["place"] else []

    def _days(self, rule: Rule, artifact: str) -> tuple[str, str] | None:
        """The dates of the rows that break it, if they all lie in the table's last week."""
        table, column = self._tables[artifact], self._name(artifact, rule["columns"])
        own = (pl.col("table") == table) & (pl.col("place") <= self._place)
        days = self._metrics.columns.filter(own, column=column).drop_nulls("period")
        days = days.unique("period", keep="last")
        if rule["rule"] == "not_null":
            bad = days.filter(pl.col("nulls") > 0)["period"]
        elif rule["rule"] == "accepted_values" and days.height:
            accepted = [_label(each, days["kind"][0]) for each in rule["values"]]
            values = self._metrics.segments.filter(own, column=column, by="value")
            values = values.join(days, on=["period", "place"], how="semi")
            bad = values.filter(~pl.col("segment").is_in(accepted))["period"]
        else:
            return None
        every, dates = sorted(days["period"]), sorted(bad)
        is_new = dates and every[0] < every[-1] - BREAK_LASTS < dates[0]
        return (as_date(dates[0]), as_date(dates[-1])) if is_new else None


def _label(value: str, kind: str) -> str:
    """As the metrics name a value of a column of that kind."""
    number = pl.Series([value]).cast(pl.Float64, strict=False)[0]
    if kind == "number" and number is not None:
        return number_label(number)
    return value.lower() if kind == "boolean" else value
