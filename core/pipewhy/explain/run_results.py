"""What the lineage at each checkpoint says of the run: changed SQL, failures and selection."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import polars as pl

from pipewhy.graph import Declaration
from pipewhy.graph.declaration import FACT_COLUMNS, FAILED_STATUSES
from pipewhy.source import Source
from pipewhy.triage import Finding
from pipewhy.triage.sentences import finding

_DATES_AND_RUN_IDS = (
    r"\d{4}-?\d\d-?\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
)
#: Compiled SQL that also changed at two of so many steps before embeds something of the day.
_STEPS_BEFORE = 3


class RunResults:
    """Places are positions in `path`. Each is read when it is first needed."""

    def __init__(self, source: Source, path: Sequence[str]) -> None:
        self._declarations = cache(lambda place: tuple(source.declarations_at(path[place])))
        self._outcomes = cache(self._read_outcomes)
        self.rewritten = cache(self._rewritten)

    def has_code(self, place: int) -> set[str]:
        return set(_code(self._declarations(place)))

    def not_run(self, place: int) -> set[str]:
        """The models that the run did not select."""
        return set(self._facts(place, "selection")["id"])

    def rules(self, place: int) -> pl.DataFrame:
        return self._facts(place, "rules")

    def failures(self, place: int, recent: int) -> Iterator[tuple[str, Finding]]:
        """Each artifact's failing tests, run and freshness check. Only new errors are breaks."""
        for (artifact, kind, name), (status, rows) in self._outcomes(place).items():
            since = place
            while (
                since and since >= recent and self._fails(since - 1, (artifact, kind, name), status)
            ):
                since -= 1
            said = {
                "test": f"The test {name} {'warns' if status == 'warn' else 'fails'}"
                + (f" on {rows:,} {'row' if rows == 1 else 'rows'}." if rows else "."),
                "run": f"Its run ended in {status!r}.",
                "stale": f"dbt's freshness check of it gave {status!r}.",
            }[kind]
            is_break = status != "warn" and (kind != "test" or since >= recent)
            yield (
                artifact,
                finding(
                    kind,
                    since=since,
                    sentence=said,
                    segment=name,
                    observed=rows,
                    is_drift=not is_break,
                ),
            )

    def _fails(self, place: int, subject: tuple[str, str, str | None], status: str) -> bool:
        earlier = self._outcomes(place).get(subject)
        return earlier is not None and (earlier[0] == "warn") == (status == "warn")

    def _read_outcomes(
        self, place: int
    ) -> dict[tuple[str, str, str | None], tuple[str, int | None]]:
        is_bad = pl.col("status").is_in([*FAILED_STATUSES, "warn"])
        tests = self._facts(place, "tests").sort("at").unique(["id", "test"], keep="last")
        runs = self._facts(place, "runs").sort("ended_at").unique("id", keep="last")
        found: dict[tuple[str, str, str | None], tuple[str, int | None]] = {
            (artifact, "test", name): (status, rows)
            for artifact, name, status, rows in tests.filter(is_bad)[
                "id", "test", "status", "failures"
            ].iter_rows()
        }
        for kind, rows in (("run", runs), ("stale", self._facts(place, "freshness"))):
            failed = rows.filter(is_bad)["id", "status"].iter_rows()
            found |= {(artifact, kind, None): (status, None) for artifact, status in failed}
        # A failed run stands until the model is run again, which a weekly one is not every day.
        if place and (resting := self.not_run(place)):
            earlier = self._outcomes(place - 1).items()
            found |= {key: was for key, was in earlier if key[1] == "run" and key[0] in resting}
        return found

    def _facts(self, place: int, kind: str) -> pl.DataFrame:
        found = [each.facts[kind] for each in self._declarations(place) if kind in each.facts]
        return pl.concat([pl.DataFrame(schema=FACT_COLUMNS[kind]), *found], how="diagonal")

    def _rewritten(self, place: int) -> tuple[set[str], set[str]]:
        """Whose source changed at this place, and whose compiled SQL alone did."""
        edited, recompiled = self._changed(place)
        earlier = [
            self._changed(n)[1] for n in range(max(place - _STEPS_BEFORE, 1), place) if recompiled
        ]
        return edited, {name for name in recompiled if sum(name in each for each in earlier) < 2}

    def _changed(self, place: int) -> tuple[set[str], set[str]]:
        if not place or self._declarations(place - 1) == self._declarations(place):
            return set(), set()
        old, new = (_code(self._declarations(each)) for each in (place - 1, place))
        differing = [
            (name, old[name], now) for name, now in new.items() if old.get(name, now) != now
        ]
        edited = {name for name, was, now in differing if was[0] != now[0]}
        return edited, {
            name for name, was, now in differing if None not in (was[1], now[1])
        } - edited


@lru_cache(maxsize=64)
def _code(declarations: tuple[Declaration, ...]) -> dict[str, tuple[str, int | None]]:
    """Each artifact's source digest, and a hash of its compiled SQL without dates or run ids."""
    found: dict[str, tuple[str, int | None]] = {}
    for facts in (each.facts for each in declarations if "code" in each.facts):
        compiled: dict[str, int] = {}
        if "compiled" in facts:
            timeless = pl.col("text").str.replace_all(_DATES_AND_RUN_IDS, "").hash()
            compiled = dict(facts["compiled"].select("id", timeless).iter_rows())
        found |= {
            name: (digest, compiled.get(name))
            for name, digest in facts["code"]["id", "digest"].iter_rows()
        }
    return found
