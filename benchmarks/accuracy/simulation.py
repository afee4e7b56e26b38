"""Runs a pipeline through its healthy days, and forks one branch from them for each fault."""

import random
import shutil
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.accuracy import dbt_artifacts
from benchmarks.accuracy.history import Capture, Case, History, opaque_id
from benchmarks.accuracy.pipeline import Edit, Fault, Pipeline, Run, Table
from benchmarks.accuracy.warehouse import State, Version, Warehouse

#: For how many captures each fault in turn has lasted when it is asked about.
DURATIONS = (1, 1, 2, 1, 3)
RUN_TIME = timedelta(minutes=12)
#: Edits that fit any model, to make the harmless ones as many as the faulty.
RESTYLINGS = (
    "with final as (\n{}\n)\nselect * from final",
    "-- Owned by the analytics team.\n{}",
    "select * from (\n{}\n) as result order by 1",
)


def generate(pipeline: Pipeline, folder: Path) -> History:
    for made in ("tables", "lineage"):
        shutil.rmtree(folder / made, ignore_errors=True)
    with TemporaryDirectory(dir=folder) as scratch:
        return _Simulation(pipeline, folder, Warehouse(pipeline, Path(scratch))).history()


class _Simulation:
    def __init__(self, pipeline: Pipeline, folder: Path, warehouse: Warehouse) -> None:
        self.pipeline, self.folder, self.warehouse = pipeline, folder, warehouse
        self.runs = pipeline.runs
        self.tables = {table.name: table for table in pipeline.tables}
        self.parents: defaultdict[str, list[str]] = defaultdict(list)
        for parent, child in pipeline.edges:
            self.parents[child].append(parent)
        self.captured = [number for number, run in enumerate(self.runs) if run.captured]
        self.scored = self.captured[-pipeline.scored :]
        self.edits = self._harmless_edits()
        self.healthy: list[State] = []
        self.captures: list[Capture] = []

    def history(self) -> History:
        pipeline, cases, parent = self.pipeline, [], None
        edges = "".join(f"{source},{target}\n" for source, target in pipeline.edges)
        (self.folder / "edges.csv").write_text("source,target\n" + edges)
        for number, run in enumerate(self.runs):
            self.healthy.append(self._healthy_run(number))
            if run.captured:
                parent = self._write(number, self.healthy[number], parent)
            if number in self.scored:
                cases.append(Case(parent, what=self._events(number)))
        for index, fault in enumerate(pipeline.faults):
            cases.append(self._fork(fault, DURATIONS[index % len(DURATIONS)]))
        time_columns = {table.name: table.time for table in pipeline.tables}
        ids = {dbt_artifacts.unique_id(pipeline, name): name for name in self.tables}
        ids = ids if pipeline.lineage == "dbt" else {}
        return History(self.captures, cases, pipeline.edges, time_columns, ids)

    def _harmless_edits(self) -> dict[str, list[tuple[int, Edit | str]]]:
        """Each table's edits, with the run at which each is first in force."""
        draws = random.Random(self.pipeline.name)
        edits: list[tuple[str, Edit | str]] = [(e.table, e) for e in self.pipeline.harmless]
        models = [name for name, table in self.tables.items() if not table.is_source]
        faulty = sum(fault.edit is not None for fault in self.pipeline.faults)
        lacking = max(0, faulty - sum(name in models for name, _ in edits))
        edits += [(draws.choice(models), draws.choice(RESTYLINGS)) for _ in range(lacking)]
        draws.shuffle(edits)
        by_table = defaultdict(list)
        for index, (name, edit) in enumerate(edits):
            number = 1 + int((index + draws.random()) * (len(self.runs) - 1) / len(edits))
            by_table[name].append((number, edit))
        return by_table

    def _sql(self, table: Table, number: int, edited_by: int, fault: Fault | None = None) -> str:
        sql = table.sql
        if table.increment and number:
            sql = f"select * from (\n{sql}\n)\nwhere {table.increment}"
        if fault and fault.edit:
            sql = fault.edit.applied(sql)
        for start, edit in self.edits.get(table.name, ()):
            if start <= edited_by:
                sql = edit.applied(sql) if isinstance(edit, Edit) else edit.format(sql)
        return sql

    def _is_due(self, table: Table, number: int) -> bool:
        run = self.runs[number]
        return table.due(run.at) and (run.loads or not table.is_source)

    def _healthy_run(self, number: int) -> State:
        state = dict(self.healthy[-1]) if number else {}
        for name, table in self.tables.items():
            sql = self._sql(table, number, number)
            if not number:
                state[name] = self.warehouse.build(table, sql, self._last_due(table), state)
            elif self._is_due(table, number):
                built = self.warehouse.build(table, sql, self.runs[number], state)
                if (unedited := self._sql(table, number, number - 1)) != sql:
                    without = self.warehouse.build(table, unedited, self.runs[number], state)
                    difference = self.warehouse.difference(without, built)
                    assert not any(difference), f"An edit of {name} did harm: {difference}"
                state[name] = built
            else:
                state[name] = replace(state[name], sql=sql, status=None)
        return state

    def _last_due(self, table: Table) -> Run:
        """The run, at or before the first capture, that left the table as that finds it."""
        run, step = self.runs[0], self.runs[1].until - self.runs[0].until
        while not table.due(run.at):
            run = Run(run.at - step, run.until - step)
        return run

    def _fork(self, fault: Fault, duration: int) -> Case:
        starts = [
            number
            for number in self.scored[: len(self.scored) - duration + 1]
            if self._is_due(self.tables[fault.table], number)
            and self.runs[number].loads
            and self.pipeline.busy(self.runs[number].at)
        ]
        random.Random(f"{fault.table} {fault.what}").shuffle(starts)
        for start in starts:
            good = self.healthy[start][fault.table]
            state = self._faulty_run(fault, start, start, self.healthy[start - 1])
            gone, come, dropped = self.warehouse.difference(good, state[fault.table])
            if gone or come or dropped:
                break
        else:
            raise AssertionError(f"{fault.what} never changes {fault.table}")
        position = self.captured.index(start)
        healthy_parent = opaque_id(self.pipeline.name, self.captured[position - 1], None)
        since = checkpoint = self._write(start, state, healthy_parent, fault)
        for number in range(start + 1, self.captured[position + duration - 1] + 1):
            state = self._faulty_run(fault, start, number, state)
            if self.runs[number].captured:
                checkpoint = self._write(number, state, checkpoint, fault)
        effect = f"-{gone} +{come} of {self.warehouse.rows(good)} rows"
        what = f"{fault.what}; {effect} at {self.runs[start].at:%a %F %R}; captures: {duration}"
        return Case(checkpoint, [fault.table], since, fault.kind, what)

    def _faulty_run(self, fault: Fault, start: int, number: int, before: State) -> State:
        state, reached = dict(before), set()
        for name, table in self.tables.items():
            if name == fault.table or not reached.isdisjoint(self.parents[name]):
                reached.add(name)
                own = fault if name == fault.table else None
                state[name] = self._faulty_version(table, own, start, number, state)
            else:
                state[name] = self.healthy[number][name]
        return state

    def _faulty_version(
        self, table: Table, fault: Fault | None, start: int, number: int, state: State
    ) -> Version:
        sql = self._sql(table, number, number, fault)
        kept = replace(state[table.name], sql=sql)
        if not self._is_due(table, number):
            return replace(kept, status=None)
        if fault and fault.run == "missed":
            return replace(kept, status=None if table.is_source else "error")
        statuses = {state[parent].status for parent in self.parents[table.name]}
        if self.pipeline.lineage == "dbt" and statuses & {"error", "skipped"}:
            return replace(kept, status="skipped")
        if fault and fault.run == "twice" and number > start:
            fault = None
        good_until = self.healthy[start - 1][table.name].until
        return self.warehouse.build(table, sql, self.runs[number], state, fault, good_until)

    def _write(
        self, number: int, state: State, parent: str | None, fault: Fault | None = None
    ) -> str:
        pipeline, run = self.pipeline, self.runs[number]
        checkpoint = opaque_id(pipeline.name, number, fault and (fault.table, fault.what))
        tables, lineage = f"tables/{checkpoint}", "edges.csv"
        (self.folder / tables).mkdir(parents=True)
        for name, version in state.items():
            self.warehouse.export(version, self.folder / tables / f"{name}.{pipeline.format}")
        if pipeline.lineage == "dbt":
            lineage = f"lineage/{checkpoint}"
            dbt_artifacts.write(pipeline, run, state, self.folder / lineage)
        at = (run.at + RUN_TIME).replace(tzinfo=UTC)
        self.captures.append(Capture(checkpoint, parent, at, tables, lineage))
        return checkpoint

    def _events(self, number: int) -> str:
        events = [f"{self.runs[number].at:%a %F %R}"]
        events += [] if self.runs[number].loads else ["a rerun"]
        events += [] if self.runs[number - 1].captured else ["after a missed capture"]
        events += [
            f"a harmless edit of {name}"
            for name, edits in self.edits.items()
            if any(start == number for start, _ in edits)
        ]
        return "; ".join(events)
