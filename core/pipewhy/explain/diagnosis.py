"""Gathers what triage needs from stored checkpoints, and holds its verdicts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, lru_cache
from itertools import accumulate, pairwise
from statistics import median

import polars as pl

from pipewhy.capture import Progress
from pipewhy.compare import Checks, Comparison
from pipewhy.explain.column_dependencies import ColumnDependencies, within
from pipewhy.explain.declared_rules import DeclaredRules
from pipewhy.explain.muted_findings import MutedFindings
from pipewhy.explain.run_results import RunResults
from pipewhy.graph import PipelineGraph
from pipewhy.graph.columns import ColumnReach
from pipewhy.lineage import Observations
from pipewhy.metrics import MetricHistory, Metrics
from pipewhy.metrics.column_roles import is_event_time, is_named_for_arrival
from pipewhy.metrics.profile import Profile
from pipewhy.source import Provenance, Source
from pipewhy.triage import (
    Assessment,
    Circumstances,
    Finding,
    Step,
    TableHistory,
    Verdict,
    find_origin,
)
from pipewhy.triage.column_series import Judged
from pipewhy.triage.detection import detect, series_of
from pipewhy.triage.forecast import BREAK_LASTS
from pipewhy.triage.loads import Pipeline, TableFacts, recent_from
from pipewhy.triage.origin import ENOUGH_STEPS
from pipewhy.triage.sentences import as_date, day_number, finding

#: How far back it looks: four months of daily captures, or over two weeks of hourly ones.
FEWEST_CHECKPOINTS, FEWEST_DAYS, MOST_CHECKPOINTS = 130, 16, 400
#: How many checkpoints a table's history and the map show.
SHOWN_CHECKPOINTS = 36
STATEFUL = ("incremental", "snapshot")
#: Captures that are usually closer than this, in days, were replayed, and their times mean nothing.
_REPLAYED = 10 / 1440


class Diagnosis:
    """`path` ends at the comparison's `after`. Tables are judged when they are first needed."""

    def __init__(
        self,
        source: Source,
        comparison: Comparison,
        path: Sequence[str],
        times: Sequence[datetime | None],
    ) -> None:
        self.comparison, self.path, self.lineage = comparison, tuple(path), comparison.lineage
        self.times, self.last = tuple(times), len(path) - 1
        #: The places on the path that histories show.
        self.shown = range(max(0, len(path) - SHOWN_CHECKPOINTS), len(path))
        self.feeds = ColumnDependencies(comparison.columns)
        self.runs = RunResults(source, self.path)
        self.muted = MutedFindings(source, comparison.rules, self.path, self.times)
        self._source = source
        self._days, self.is_timed = _days(times)
        self._loaded: tuple[int, MetricHistory] | None = None
        self._steps: defaultdict[int, dict[str, Step | None]] = defaultdict(dict)
        self.history: Callable[[str], TableHistory] = cache(self._history)
        self.assessment: Callable[[str], Assessment] = cache(self._assess)
        self.judged_place: Callable[[str | None], int] = cache(self._judged_place)
        self._verdict = lru_cache(maxsize=2 * SHOWN_CHECKPOINTS)(self._find_verdict)
        self._profiles, self._checks = cache(source.profiles_at), cache(self._checks_at)
        self._observed = cache(lambda place: comparison.observations(self.path[place]))

    @cached_property
    def profiled(self) -> frozenset[str]:
        """The artifacts that some capture on the path has read."""
        return frozenset(self._tables)

    @property
    def left_out(self) -> list[str]:
        """The checkpoints whose stored metrics are damaged."""
        return [self.path[place] for place in sorted(self._metrics_at(self.last).lost)]

    def assess_all(self, progress: Progress | None = None, artifact_id: str | None = None) -> None:
        """The slow part of a verdict. `progress` hears when it begins, and may raise to stop it."""
        if progress:
            progress(0, len(self.scope(artifact_id)), artifact_id or "")
        self.judged_place(artifact_id)

    def verdict(
        self, artifact_id: str | None = None, feeding: ColumnReach | None = None
    ) -> Verdict:
        """Overall, or among an artifact and its ancestors, or among the columns `feeding` one."""
        return self.verdict_at(self.judged_place(artifact_id), artifact_id, feeding)

    def verdict_at(
        self, place: int, artifact_id: str | None = None, feeding: ColumnReach | None = None
    ) -> Verdict:
        find = self._find_verdict if feeding else self._verdict
        return find(place, artifact_id, feeding)

    def scope(self, artifact_id: str | None) -> list[str]:
        if artifact_id is None:
            return sorted(self.profiled)
        return sorted({artifact_id, *self._ancestors(artifact_id)})

    def step(
        self, artifact_id: str, feeding: ColumnReach | None = None, place: int | None = None
    ) -> Step | None:
        """Its step at `place`: by default the last, or the latest in the range with a suspect."""
        place = self.judged_place(None) if place is None else place
        step = self.steps_at(place, [artifact_id]).get(artifact_id)
        return within(feeding, artifact_id, step) if step and feeding else step

    def steps_at(self, place: int, ids: Collection[str]) -> dict[str, Step]:
        """Those of the tables that were judged there. Many at once cost little more than one."""
        known = self._steps[place]
        if missing := [name for name in ids if name not in known]:
            known |= dict.fromkeys(missing) | self._judge(place, missing)
        return {name: step for name in ids if (step := known[name])}

    def series(self, artifact_id: str, column: str) -> list[Judged]:
        """Each series of a column that is forecast, up to the last checkpoint."""
        pipeline = self._pipeline([artifact_id], with_parents=False)
        return (
            series_of(self._metrics_at(self.last), pipeline, self.last, column)
            if pipeline.tables
            else []
        )

    @cached_property
    def time_columns(self) -> dict[str, str]:
        """For each artifact that has one, the column whose days are its periods."""
        tables = self._metrics_at(self.last).metrics.tables.drop_nulls("time_column")
        columns = dict(tables["table", "time_column"].iter_rows())
        return {name: columns[table] for name, table in self._tables.items() if table in columns}

    def time_column(self, artifact_id: str) -> str | None:
        return self.time_columns.get(artifact_id)

    def happened(
        self, artifact_id: str, loaded_on: str, *, earliest: bool = False
    ) -> tuple[str, str] | None:
        """For rows dated by their load: the column and the mean or `earliest` day of the events."""
        if not is_named_for_arrival(self.time_column(artifact_id) or ""):
            return None
        period = day_number(loaded_on)
        times = self._metrics_at(self.last).metrics.columns.filter(
            pl.col("count") == pl.col("rows"),
            table=self._tables[artifact_id],
            period=period,
            kind="time",
        )
        # One stray date must not stretch a backfill over years.
        first = pl.col("low").clip(period - BREAK_LASTS + 1)
        days = times.unique("column", keep="last", maintain_order=True).select(
            "column", first if earliest else pl.col("sum") / pl.col("count")
        )
        return next(
            (
                (name, as_date(day))
                for name, day in days.iter_rows()
                if is_event_time(name) and 0 < period - day < BREAK_LASTS
            ),
            None,
        )

    def profile(self, artifact_id: str, place: int) -> Profile | None:
        stored = self._profiles(self.path[place]).get(self._tables.get(artifact_id, ""))
        return Profile.decode(stored) if stored else None

    def places_read(self, artifact_id: str) -> list[int]:
        tables = self._metrics_at(self.last).metrics.tables
        return tables.filter(table=self._tables.get(artifact_id, ""))["place"].to_list()

    def days_added(self, artifact_id: str, since: int) -> tuple[str, str] | None:
        """The first and the last day that gained or lost rows from a place on the path on."""
        counts = self.metrics_of([artifact_id]).columns.filter(
            pl.col("column").is_null(), pl.col("place") >= max(since, 1), pl.col("rows") > 0
        )
        periods = counts["period"].sort()
        return (as_date(periods[0]), as_date(periods[-1])) if len(periods) else None

    def metrics_of(self, ids: Collection[str]) -> Metrics:
        """Every stored version of their metrics, with its `place`. `table` is the artifact's id."""
        names = {self._tables[name]: name for name in ids if name in self._tables}
        frames = self._metrics_at(self.last).metrics.of_tables(list(names)).frames
        return Metrics(*(each.with_columns(pl.col("table").replace(names)) for each in frames))

    def day_at(self, place: int) -> float | None:
        """A capture's time in days since 1970. None where captures were replayed."""
        return self._days[place] if self.is_timed else None

    def lineage_at(self, place: int) -> PipelineGraph:
        return PipelineGraph(self._source.declarations_at(self.path[place]), self.lineage.literal)

    def provenance(self, place: int) -> Provenance:
        return self._source.provenance_at(self.path[place])

    def last_code_change(self, artifact_id: str, place: int) -> int | None:
        """The latest place in the week up to this one at which its SQL changed."""
        places = range(self.recent(place), place + 1)
        return max(self._code_changes(artifact_id, places), default=None)

    def parents(self, artifact_id: str) -> list[str]:
        """The tables that it reads, also through models that have none."""
        found = [artifact_id]
        for name in found:
            if name == artifact_id or name in self._without_table:
                found += [parent for parent in self._inputs.get(name, ()) if parent not in found]
        return sorted(set(found[1:]) - self._without_table)

    @cached_property
    def code_changes(self) -> Mapping[str, list[int]]:
        """For each artifact whose code is known, where among the `shown` places it changed."""
        return {
            name: self._code_changes(name, self.shown) for name in self.runs.has_code(self.last)
        }

    @cached_property
    def seen(self) -> list[Observations]:
        return [self._observed(place) for place in range(len(self.path))]

    def observed_at(self, place: int) -> Observations:
        return self._observed(place)

    def _find_verdict(
        self, place: int, artifact_id: str | None, feeding: ColumnReach | None
    ) -> Verdict:
        steps = self.steps_at(place, self.scope(artifact_id))
        if feeding:
            steps = {name: within(feeding, name, step) for name, step in steps.items()}
        broken = [name for name, step in steps.items() if any(f.is_break for f in step.findings)]
        known = self._circumstances({*broken, *self._ancestors(*broken)}, place)
        verdict = find_origin(self.lineage.index, steps, known, place, self.feeds.role)
        unread = artifact_id and artifact_id not in steps and artifact_id not in self._without_table
        if not steps or (unread and not verdict.suspects):
            captures = self._metrics_at(place).metrics.tables.filter(pl.col("place") <= place)
            return Verdict(
                "insufficient_evidence", (), max(1, ENOUGH_STEPS + 2 - captures["place"].n_unique())
            )
        return verdict

    def _judged_place(self, artifact_id: str | None) -> int:
        """Over a longer range, a fault that has passed is reported too."""
        places = range(self.last, max(self.last - len(self.comparison.path) + 1, self.shown[0]), -1)
        if len(places) < 2:
            self.steps_at(self.last, self.scope(artifact_id))
            return self.last
        return next((n for n in places if self.verdict_at(n, artifact_id).suspects), self.last)

    def _judge(self, place: int, ids: Sequence[str]) -> dict[str, Step]:
        found = detect(self._metrics_at(place), self._pipeline(ids), place)
        steps = {name: found[table] for name in ids if (table := self._tables.get(name)) in found}
        more: defaultdict[str, list[Finding]] = defaultdict(list)
        recent = self.recent(place)
        for name, each in (*self._failed_tests(place, recent), *self._failed_checks(place, recent)):
            more[name].append(each)
        for name in (name for name in ids if name not in steps):
            if since := self._absent_since(name, place, recent):
                steps[name] = Step("absent", (finding("absent", since=since),))
            elif name in more:
                steps[name] = Step("unchanged")
        not_run = self.runs.not_run(place)
        for name, step in steps.items():
            if step.findings or name in more:
                steps[name] = step.with_findings(
                    replace(each, is_muted=True)
                    if self.muted.covers(name, each, place)
                    or (each.kind == "stale" and name in not_run)
                    else each
                    for each in (*step.findings, *more.get(name, ()))
                )
        return steps

    def _pipeline(self, ids: Collection[str], *, with_parents: bool = True) -> Pipeline:
        rules, tables, facts = self.comparison.rules, self._tables, {}
        limits = dict(self.lineage.facts("freshness_limits")["id", "seconds"].iter_rows())
        parents = {
            name: self.parents(name) if with_parents else [] for name in ids if name in tables
        }
        for name in sorted(
            {*parents, *(p for each in parents.values() for p in each if p in tables)}
        ):
            settings = rules.settings(name)
            facts[tables[name]] = TableFacts(
                name,
                [tables[each] for each in parents.get(name, ()) if each in tables],
                settings.cadence,
                settings.sensitivity or rules.sensitivity,
                limits[name] / 86_400 if name in limits else None,
            )
        widths = self.comparison.new.rows["columns"].drop_nulls().list.len()
        return Pipeline(facts, max(len(widths), 1), max(int(widths.sum()), 1))

    def _metrics_at(self, place: int) -> MetricHistory:
        """Most questions need only the last place, and so the least of the past."""
        judged_from = self.last if place == self.last else min(place, self.shown[0])
        if self._loaded is None or (self._loaded[0] > judged_from and self._loaded[1].start):
            found = self._source.metric_history(self.path, self._days, judged_from)
            self._loaded = judged_from, replace(found, is_timed=self.is_timed)
        return self._loaded[1]

    def recent(self, place: int) -> int:
        """What began at this place or later is still reported at `place`."""
        return recent_from(self._days[: place + 1])

    @cached_property
    def _tables(self) -> dict[str, str]:
        """Each artifact's table, at the last capture that read it."""
        read = (
            self._metrics_at(self.last).metrics.tables.group_by("table").agg(pl.col("place").max())
        )
        found: dict[str, str] = {}
        for (place,), tables in sorted(read.group_by("place"), key=lambda each: each[0]):
            named = self._observed(place).rows.join(tables, on="table", how="semi")
            found |= dict(named["artifact", "table"].iter_rows())
        return found

    def _absent_since(self, artifact_id: str, place: int, recent: int) -> int | None:
        """Where a table went missing, unless it has left the lineage too."""
        if artifact_id not in self._tables:
            return None
        read = [each for each in self.places_read(artifact_id) if each < place]
        if len(read) < 2 or read[-1] + 1 < recent:
            return None
        last, now = self._observed(read[-1]).of(artifact_id) or {}, self._observed(place)
        if last.get("bound") and artifact_id not in self.lineage.graph.artifacts:
            return None
        row = now.of(artifact_id)
        lists_all = "lists_all" in now.rows.columns and now.rows["lists_all"].any()
        return read[-1] + 1 if (row["status"] == "absent" if row else lists_all) else None

    @cached_property
    def _without_table(self) -> set[str]:
        return set(self.lineage.artifacts.filter(~pl.col("has_table"))["id"])

    @cached_property
    def _inputs(self) -> dict[str, list[str]]:
        graph, artifacts = self.lineage.graph, self.lineage.artifacts
        wanted = (artifacts["id"].is_in(list(self.profiled)) | ~artifacts["has_table"]).to_numpy()
        needed = graph.edges_at(wanted[graph.target_codes].nonzero()[0])
        return dict(needed.group_by("target").agg(pl.col("source").unique().sort()).iter_rows())

    def _history(self, artifact_id: str) -> TableHistory:
        return TableHistory(
            [self.profile(artifact_id, place) for place in range(len(self.path))],
            self._days,
            [
                n
                for n, each in enumerate(self.seen)
                if (each.of(artifact_id) or {}).get("status") == "absent"
            ],
            self.muted.accepted.get(artifact_id, ()),
            {n for name in self._ancestors(artifact_id) for n in self.muted.accepted.get(name, ())},
            self.comparison.rules.settings(artifact_id).ignore,
        )

    def _assess(self, artifact_id: str) -> Assessment:
        """A step has a `since` only where `why` names the table, or lists it as inheriting."""
        steps = {}
        for place in self.shown:
            if step := self.steps_at(place, [artifact_id]).get(artifact_id):
                suspects = (
                    self.verdict_at(place, artifact_id).suspects if step.since is not None else ()
                )
                is_named = any(artifact_id in (each.id, *each.inherited) for each in suspects)
                steps[place] = step if is_named else replace(step, since=None)
        return Assessment(steps, artifact_id in self.muted.accepted)

    def _ancestors(self, *names: str) -> list[str]:
        artifacts = self.lineage.graph.artifacts
        starts = artifacts.codes_of(pl.Series(names, dtype=pl.String))
        return (
            artifacts.where(self.lineage.index.reverse.reached_from(starts)).to_list()
            if names
            else []
        )

    def _code_changes(self, name: str, places: range) -> list[int]:
        """The SQL of an ephemeral parent is part of its own, and not its own change."""
        inlined = {each for each in self._inputs.get(name, ()) if each in self._without_table}
        changes = ((place, *self.runs.rewritten(place)) for place in places)
        return [
            n
            for n, edited, recompiled in changes
            if name in edited or (name in recompiled and not inlined & (edited | recompiled))
        ]

    def _circumstances(self, names: Collection[str], place: int) -> dict[str, Circumstances]:
        if not names:
            return {}
        faithful = {
            c.target
            for c in self._checks(place).results
            if (c.content, c.outcome) == ("same", "pass")
        }
        has_code, recent = self.runs.has_code(place), range(self.recent(place), place + 1)
        steps = self.steps_at(place, names)
        return {
            name: Circumstances(
                name not in self._without_table,
                self.comparison.new.columns_of(name) or self.comparison.old.columns_of(name),
                self._code_changes(name, recent) if name in has_code else None,
                (self.lineage.artifact(name) or {}).get("materialized") in STATEFUL,
                name in steps and any(each.kind == "run" for each in steps[name].findings),
                name in faithful,
                self.muted.muted_until(name, place),
            )
            for name in names
        }

    def _failed_tests(self, place: int, recent: int) -> list[tuple[str, Finding]]:
        """Where the metrics show what dbt reports, theirs is the fuller account."""
        rules, broken = self.runs.rules(place), []
        if rules.height:
            metrics = self._metrics_at(place).metrics
            broken = list(
                DeclaredRules(metrics, place, self._tables, self.parents).broken(rules, recent)
            )
        told = {(name, each.segment) for name, each in broken}
        reported = self.runs.failures(place, recent)
        return [
            *broken,
            *((n, f) for n, f in reported if (n, f.segment) not in told or f.kind != "test"),
        ]

    def _checks_at(self, place: int) -> Checks:
        if place == self.last:
            return self.comparison.checks
        return Checks(self._source, self.comparison.rules, self._observed(place))

    def _failed_checks(self, place: int, recent: int) -> Iterator[tuple[str, Finding]]:
        """A check that passed within the last week, and fails now, is a finding of its target."""
        for check in self._checks(place).results if self.comparison.checks.results else ():
            earlier = range(place - 1, max(recent - 2, -1), -1) if check.outcome == "fail" else ()
            passed = next(
                (n for n in earlier if self._checks(n).outcome_of(check.edge_id) == "pass"), None
            )
            if passed is not None:
                source, why = self.lineage.label(check.source), check.reasons[0].message
                said = f"Its check against {source} passed, and now fails. {why}"
                yield check.target, finding("check", since=passed + 1, sentence=said)


def _days(times: Sequence[datetime | None]) -> tuple[list[float], bool]:
    """Each time in days since 1970. Where the times mean nothing, each capture counts as a day."""
    days = [time.timestamp() / 86_400 for time in times if time]
    gaps = [later - earlier for earlier, later in pairwise(days)]
    if len(days) < len(times) or (gaps and median(gaps) < _REPLAYED):
        return list(map(float, range(len(times)))), False
    # A clock that was set back must not reorder the path.
    return list(accumulate(days, max)), True
