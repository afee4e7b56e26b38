"""The one object that the commands and the app ask. It only delegates."""

import os
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import Any, Self, TypeAlias

import polars as pl

from pipewhy.alerts.alerter import Alerted, Alerter
from pipewhy.capture import Progress
from pipewhy.compare import ArtifactDetails, Checks, Comparison, RowChanges
from pipewhy.compare.artifact_queries import ArtifactQueries
from pipewhy.compare.fork import Fork
from pipewhy.compare.pipeline_history import PipelineHistory
from pipewhy.compare.row_changes import row_changes
from pipewhy.errors import PipewhyError
from pipewhy.explain import Diagnosis, Explanation
from pipewhy.explain.charts import Shares, shares, step_map
from pipewhy.explain.details import CANDIDATES, TIMEOUT, Details, Fault, details_of
from pipewhy.explain.explainer import Explainer
from pipewhy.explain.explanation import NamedSuspect
from pipewhy.explain.incident_links import (
    IncidentLinks,
    IncidentSource,
    Registration,
    explanation_of,
)
from pipewhy.explain.muting import Muted, Muting
from pipewhy.explain.picture import Picture, column_path, default_focus, picture_of
from pipewhy.exports import read_config, read_exports
from pipewhy.exports.config_file import config_path
from pipewhy.graph import Config, PipelineGraph
from pipewhy.graph.columns import ColumnGraph, ColumnReach
from pipewhy.graph.info import Info
from pipewhy.graph.neighbourhood import unfolded
from pipewhy.graph.selectors import selected
from pipewhy.graph.tree_rows import TreeRows
from pipewhy.lineage import Impact, IncidentObservation, Reachability
from pipewhy.lineage.checkpoint_tree import forest
from pipewhy.lineage.index import Direction
from pipewhy.review import Review
from pipewhy.source import Offline
from pipewhy.workspace import Workspace, find_workspace
from pipewhy.workspace.bucket_cache import offline_warning
from pipewhy.workspace.dbt_fallback import fallback_exports
from pipewhy.workspace.incidents import Incidents, TrackedIncident

Location: TypeAlias = str | os.PathLike[str]


class Investigation:
    """Answers questions about one workspace or one set of exports, as it was when opened.

    These arguments mean the same in every method, and bad input raises `PipewhyError`:

    - `artifact`: an id, or a table name or short name that matches exactly one artifact.
    - `before`, `after`: checkpoint ids. `after` defaults to the newest, `before` to its parent.
    - `comparison`: a result of `compare`. The answer uses the lineage at its later checkpoint.
      Where it is left out, the answer uses the current lineage, and every change is `unknown`.
    - `direction`: `forward` for downstream, or `reverse` for upstream.
    - `relations`: follow only these kinds of edge, of `copy`, `transform` and `derived`.
    - `progress`: called with the number of tables done, the total and the current table.
    - `who`: the person to record. Defaults to `PIPEWHY_USER`, then to the login name.

    Args:
        source: A `Workspace` or `Exports`.
        warnings: Messages from reading the source, to include in `warnings`.
        config: The parsed `pipewhy.toml`.
        literal: Keep ids and edges exactly as exported, without joining the names of one table.
    """

    def __init__(
        self,
        source: IncidentSource,
        warnings: Sequence[str] = (),
        config: Config | None = None,
        *,
        literal: bool = False,
    ) -> None:
        self.config = config or Config()
        #: Whether `find` opened the manifest of a dbt project that has no workspace yet.
        self.can_be_captured = False
        #: The review that `of_review` was given.
        self.review: Review | None = None
        self._stored, self._revision, self._warnings = source, source.revision(), tuple(warnings)
        self._history = PipelineHistory(source, self.config, literal)
        self._explainer = Explainer(self._history)
        self._links = IncidentLinks(source, self._history, self._explainer, self.config.policy)
        self._muting = Muting(source, self._history, self._explainer)
        self.source, self.timeline = self._history.source, self._history.timeline

    @classmethod
    def open(
        cls,
        workspace: Location | None = None,
        *,
        config: Location | None = None,
        literal: bool = False,
    ) -> Self:
        """Return an investigation of a workspace.

        Args:
            workspace: Its folder, or its bucket's URL. Defaults as in `find_workspace`.
            config: A config file. Defaults to the `pipewhy.toml` beside the workspace.
            literal: Keep ids and edges exactly as exported.
        """
        stored = Workspace(find_workspace(workspace, config), pinned=True)
        return cls(stored, config=stored.config(config), literal=literal)

    @classmethod
    def from_exports(
        cls, paths: Iterable[Location], *, config: Location | None = None, literal: bool = False
    ) -> Self:
        """Return an investigation of exports, which are read in place. Nothing is written.

        Args:
            paths: Files or folders, such as a dbt `target` folder or an `edges.csv`.
            config: A config file. None is looked for by default.
            literal: Keep ids and edges exactly as exported.
        """
        exports = read_exports(paths)
        return cls(
            exports, exports.warnings, read_config(config) if config else None, literal=literal
        )

    @classmethod
    def of_review(cls, review: Review) -> Self:
        """Return an investigation of a `review`, as the two checkpoints `base` and `head`."""
        found = cls(review.as_exports(), review.warnings)
        found.review = review
        return found

    @classmethod
    def find(
        cls,
        workspace: Location | None = None,
        exports: Sequence[Location] = (),
        *,
        config: Location | None = None,
        literal: bool = False,
    ) -> Self:
        """Return an investigation of what a command would open, given `open`'s arguments.

        That is `exports` if there are any, and otherwise the workspace. In a dbt project that has
        no workspace yet, it is the project's manifest.
        """
        if paths := exports or fallback_exports(workspace, config):
            config = config_path(find_workspace(workspace, config), config)
            found = cls.from_exports(paths, config=config, literal=literal)
            found.can_be_captured = not exports
            return found
        return cls.open(workspace, config=config, literal=literal)

    # What is loaded

    @property
    def warnings(self) -> tuple[str, ...]:
        """A message for each part of the exports or the config that was skipped, with the cause."""
        offline = [offline_warning(self.offline)] if self.offline else []
        return (*offline, *self._warnings, *self._history.config_warnings)

    @property
    def offline(self) -> Offline | None:
        """The `cause` and the time `as_of`, while a cache stands in for a bucket."""
        return self._stored.offline if isinstance(self._stored, Workspace) else None

    def is_outdated(self) -> bool:
        """Return whether the workspace has changed since it was opened. Exports never do."""
        if isinstance(self._stored, Workspace):
            self._stored.refresh()
        return self._stored.revision() != self._revision

    def info(self) -> Info:
        """Return the counts of artifacts, edges and checkpoints, and the graph's coverage."""
        return self._history.info()

    def lineage(self, checkpoint_id: str | None = None) -> PipelineGraph:
        """Return the lineage graph at `checkpoint_id`, or by default the current one."""
        return self._history.lineage(checkpoint_id)

    # Checkpoints

    @property
    def newest(self) -> str | None:
        """The id of the newest checkpoint, or None if there is none or it is ambiguous."""
        return self._history.newest

    def path(self, leaf: str | None = None) -> list[str]:
        """Return the checkpoint ids from the root to `leaf`, which defaults to the newest."""
        return self.timeline.path(leaf)

    def forest(self) -> pl.DataFrame:
        """Return a row for each checkpoint, in tree order, with its `depth` and any `fault`."""
        return forest(self.timeline)

    def compare(self, before: str | None = None, after: str | None = None) -> Comparison:
        """Return what changed from `before` to `after`, which must lie on one path."""
        return self._history.compare(before, after)

    def compare_if_possible(
        self, before: str | None = None, after: str | None = None
    ) -> Comparison | None:
        """Return what `compare` does, or None if `before` is left out and has no default."""
        return self._history.compare_if_possible(before, after)

    def fork(self, left: str, right: str | None = None) -> Fork:
        """Return the checkpoints `left` and `right`, each compared with their common ancestor.

        `right` defaults to the newest checkpoint. The two must be on different branches.
        """
        return self._history.fork(left, right)

    def checks(self, after: str | None = None) -> Checks:
        """Return the results of the declared copy and transform checks at `after`.

        At the newest checkpoint, a misspelt table, column or rule in the config is an error.
        """
        return self._history.checks(after)

    def rows(self, artifact: str, comparison: Comparison, key: Sequence[str] = ()) -> RowChanges:
        """Return the added, removed and changed rows of `artifact`, whose rows were retained.

        `key` names the columns that identify a row. It defaults to the config's, then to dbt's.
        """
        return row_changes(self.source, comparison, self.resolve(artifact, comparison), key)

    # Artifacts

    def resolve(self, artifact: str, comparison: Comparison | None = None) -> str:
        """Return the id of the one artifact that the name `artifact` matches."""
        return self._queries(comparison).resolve(artifact)

    def search(
        self, text: str, comparison: Comparison | None = None, most: int = 20
    ) -> pl.DataFrame:
        """Return the `id` and `label` of up to `most` fuzzy matches of `text`, best first."""
        return self._queries(comparison).search(text, most)

    def select(
        self,
        selectors: Sequence[str],
        checkpoint_id: str | None = None,
        undeclared: Iterable[str] = (),
        exclude: Sequence[str] = (),
    ) -> set[str]:
        """Return the ids that dbt-style `selectors` match, such as `+orders` or `tag:daily`.

        They are matched against the lineage at `checkpoint_id`, and against the `undeclared` ids.
        What the selectors in `exclude` match is left out.
        """
        return selected(selectors, self.lineage(checkpoint_id), undeclared, exclude)

    def artifacts(self, comparison: Comparison | None = None) -> pl.DataFrame:
        """Return a row for each artifact, with `observed` and counts of `inputs` and `outputs`."""
        return self._queries(comparison).all()

    def undeclared(self, comparison: Comparison | None = None) -> pl.Series:
        """Return the ids of the artifacts that were observed but are not in the lineage."""
        return self._queries(comparison).undeclared()

    def describe(self, artifact: str, comparison: Comparison | None = None) -> ArtifactDetails:
        """Return the details of `artifact`: its change, history, columns, checks and neighbours."""
        return self._queries(comparison).details(artifact)

    def reach(
        self,
        artifact: str,
        *,
        direction: Direction = "forward",
        relations: Collection[str] | None = None,
        include_self: bool = False,
    ) -> Reachability:
        """Return the ids downstream or upstream of `artifact`, and with `include_self` its own."""
        return self._queries(None).reach(artifact, direction, relations, include_self)

    def outline(
        self,
        artifact: str,
        direction: Direction = "forward",
        comparison: Comparison | None = None,
        relations: Collection[str] | None = None,
    ) -> TreeRows:
        """Return the tree downstream or upstream of `artifact`, which unfolds on demand."""
        return self._queries(comparison).tree(artifact, direction, relations)

    def impact(
        self,
        artifacts: Iterable[str],
        comparison: Comparison | None = None,
        *,
        column: str | None = None,
    ) -> Impact:
        """Return everything downstream of `artifacts`, and whether each was observed to change.

        With `column`, each exposed row also has the `columns` that depend on that column and their
        `role`. Both are null for an artifact that does not depend on it.
        """
        return self._queries(comparison).impact(artifacts, column)

    # Columns

    def columns(self, comparison: Comparison | None = None) -> ColumnGraph:
        """Return the column-level lineage."""
        return self._queries(comparison).columns()

    def reach_column(
        self,
        artifacts: Iterable[str],
        column: str,
        *,
        direction: Direction = "forward",
        comparison: Comparison | None = None,
    ) -> ColumnReach:
        """Return the columns downstream or upstream of `column` in `artifacts`, with roles."""
        return self._queries(comparison).reach_column(artifacts, column, direction)

    def column_tree(self, reach: ColumnReach, comparison: Comparison | None = None) -> pl.DataFrame:
        """Return a result of `reach_column` as rows in tree order, each with `observed`."""
        return self._queries(comparison).column_tree(reach)

    def column_statuses(
        self, artifact: str, columns: Iterable[str], comparison: Comparison | None = None
    ) -> dict[str, str]:
        """Return `changed`, `unchanged` or `unknown` for each of the `columns` of `artifact`."""
        return self._queries(comparison).column_statuses(artifact, columns)

    def column_histogram(self, artifact: str, column: str, comparison: Comparison) -> Shares | None:
        """Return the histogram of `column` before and after, or None if either is missing."""
        return shares(comparison.profiles(self.resolve(artifact, comparison)), column)

    # Verdicts

    def why(
        self,
        artifact: str | None = None,
        *,
        column: str | None = None,
        before: str | None = None,
        after: str | None = None,
        progress: Progress | None = None,
    ) -> Explanation:
        """Return the likeliest origin of a fault, with its evidence and what it exposes.

        With `artifact`, only it and its ancestors are considered. With `column` as well, only the
        columns that feed that column of it are.
        """
        comparison = self._explainer.comparison(before, after)
        return self._explainer.explanation(comparison, artifact, column, progress)

    def explanation(
        self,
        comparison: Comparison,
        artifact: str | None = None,
        *,
        progress: Progress | None = None,
    ) -> Explanation:
        """Return what `why` does, for a `comparison` that has already been made."""
        return self._explainer.explanation(comparison, artifact, progress=progress)

    def explain(
        self,
        explanation: Explanation,
        *,
        tables: Any = None,
        timeout: float = TIMEOUT,
        candidates: int = CANDIDATES,
        dry_run: bool = False,
    ) -> Details:
        """Return which rows hold the first suspect's fault, its effect, its commits and its repair.

        `explanation` is a result of `why`. This reads the live `tables`, which are given as to
        `capture` and default to where the capture read them. A query may take `timeout` seconds,
        and up to `candidates` columns are tried. With `dry_run` no table is read.
        """
        return details_of(explanation, tables, timeout, candidates, dry_run=dry_run)

    def diagnosis(self, comparison: Comparison) -> Diagnosis:
        """Return each table judged against its history, up to the comparison's later checkpoint."""
        return self._explainer.diagnosis(comparison)

    def status_map(self, comparison: Comparison, ids: pl.Series, *, judged: bool) -> pl.Series:
        """Return, for each of `ids`, a list of its status at each recent checkpoint.

        The checkpoints are at `diagnosis(comparison).shown` without the first. A status can be
        `unusual` only with `judged`, which is slower.
        """
        return step_map(self.diagnosis(comparison), ids, judged)

    def unusual_checkpoints(self, explanation: Explanation) -> dict[str, list[str]]:
        """Return the suspects' ids at each recent checkpoint of `explanation` that had any.

        The three newest side branches are judged too.
        """
        return self._explainer.unusual_checkpoints(explanation.diagnosis)

    def picture(
        self,
        found: Explanation | Comparison | None,
        artifact: str | None = None,
        *,
        kept: Collection[str] = (),
        lit: tuple[str, str] | None = None,
    ) -> Picture | None:
        """Return the lineage around `artifact`, laid out, with the states that were `found`.

        It defaults to the likeliest origin. The ids in `kept` are drawn too, and `lit` is a table
        and a column whose path is marked. None if there is no table at all.
        """
        explanation = found if isinstance(found, Explanation) else None
        comparison = found.comparison if isinstance(found, Explanation) else found
        lineage = comparison.lineage if comparison else self.lineage()
        if (focus := artifact or default_focus(lineage, comparison, explanation)) is None:
            return None
        path = column_path(self.columns(comparison), *lit) if lit else {}
        return picture_of(lineage, focus, found.rows if found else None, explanation, kept, path)

    def beside(
        self, artifact: str, drawn: Collection[str], comparison: Comparison | None = None
    ) -> set[str]:
        """Return a few inputs and readers of the id `artifact` that are not among `drawn`."""
        return unfolded(comparison.lineage if comparison else self.lineage(), artifact, drawn)

    def history(self, artifact: str, after: str | None = None) -> tuple[str, pl.DataFrame]:
        """Return the id of `artifact`, and a row for each recent checkpoint, oldest first."""
        return self._explainer.table_history(artifact, after)

    def column_history(
        self, artifact: str, column: str, after: str | None = None
    ) -> tuple[str, pl.DataFrame]:
        """Return the id of `artifact`, and each metric of `column` beside its expected range.

        There is a row for each metric and step, oldest first: `metric`, `segment`, `date` (a day
        of the table's time column, or else of a load), `checkpoint`, `rows`, `observed`, `low`,
        `high` and `unusual`. All rows have the same `column`, `time_column` and `measured_on`,
        which is `day`, `new rows` or `whole table`.
        """
        return self._explainer.column_history(artifact, column, after)

    def accept(
        self,
        artifact: str,
        after: str | None = None,
        note: str | None = None,
        who: str | None = None,
    ) -> tuple[str, str]:
        """Mark the change in `artifact` at `after` as intended, so that it is not reported.

        `note` records the reason. Returns the ids of the artifact and of the checkpoint.
        """
        return self._explainer.accept(self._stored, artifact, after, note, who)

    def mute(
        self,
        artifact: str,
        *,
        column: str | None = None,
        metric: str | None = None,
        span: timedelta | None = None,
        note: str | None = None,
        who: str | None = None,
    ) -> Muted:
        """Stop alarms about `artifact` and about what inherits from it, and return the mute.

        `column` and `metric` narrow it, and a struct's field is written `a.b`. It lasts for good,
        or for `span` from the newest checkpoint or from now, whichever is earlier. `note` records
        the reason.
        """
        return self._muting.mute(artifact, column, metric, span, note, who)

    def muted(self) -> list[Muted]:
        """Return the mutes, including expired ones, the acceptances and the ignored columns."""
        return self._muting.all()

    def unmute(self, muted_id: str) -> Muted:
        """Undo the mute or acceptance that `muted` lists under `muted_id`, and return it."""
        return self._muting.unmute(muted_id)

    # Incidents

    @property
    def incidents(self) -> Incidents:
        """The workspace's incident registry. Exports have none, so for them this raises."""
        return self._stored.incidents

    def incident_observations(
        self, comparison: Comparison, artifacts: Iterable[str] = ()
    ) -> list[IncidentObservation]:
        """Return the changes in `artifacts`, by default all, as `incidents.register` takes them."""
        return self._links.observations(comparison, artifacts)

    #: The earlier name, kept for programs that use it.
    sightings = incident_observations

    def register_changes(
        self, comparison: Comparison, artifacts: Iterable[str] = (), *, who: str | None = None
    ) -> Registration:
        """Register the changes in `artifacts`, by default all, and return their incidents."""
        return self._links.register_changes(comparison, artifacts, who)

    def register_origins(
        self, comparison: Comparison, artifacts: Iterable[str] = (), *, who: str | None = None
    ) -> Registration:
        """Register the origins that `why` names, and return their incidents and impact.

        `why` is asked about each of `artifacts`, or by default about the whole pipeline.
        """
        return self._links.register_origins(comparison, artifacts, who)

    def incidents_of(self, explanation: Explanation) -> list[TrackedIncident]:
        """Return the incidents of the suspects in `explanation`, newest first."""
        return self._links.incidents_of(explanation)

    def incident_of(self, explanation: Explanation) -> TrackedIncident | None:
        """Return the incident of the first suspect's present fault, or None."""
        return self._links.incident_of(explanation)

    def keep_explanation(
        self, details: Details, *, register: bool = False, who: str | None = None
    ) -> TrackedIncident | None:
        """Store a result of `explain`, without its example rows, in the incident of its fault.

        Returns that incident, or None if there is none. With `register`, one is opened if need be.
        """
        return self._links.keep(details, register, who)

    def explanation_of(self, incident: TrackedIncident) -> Fault | None:
        """Return what `explain` last found for `incident`, or None."""
        return explanation_of(incident)

    def known_fault(self, explanation: Explanation) -> Fault | None:
        """Return what `explain` would, as far as that is known without reading a table.

        The rows are located only if an incident has kept them. Without a suspect it is None.
        """
        return self._links.known_fault(explanation)

    def inherited_from(self, seen: IncidentObservation) -> tuple[str, ...]:
        """Return the ids of the tables that inherited the fault that `seen` observed.

        It is empty if that artifact was not the origin, or if the evidence is gone.
        """
        return suspect.inherited if (suspect := self.suspect_of(seen)) else ()

    def suspect_of(self, seen: IncidentObservation) -> NamedSuspect | None:
        """Return the artifact of `seen` as `why` named it then. None as for `inherited_from`."""
        return self._links.suspect_of(seen)

    def evidence_of(self, seen: IncidentObservation) -> Comparison | None:
        """Return the comparison that the observation `seen` came from, or None if it is gone."""
        return self._links.evidence_of(seen)

    def alert(
        self,
        *,
        dry_run: bool = False,
        max_age: timedelta | None = None,
        format: str | None = None,
        who: str | None = None,
    ) -> Alerted:
        """Post what is new or over at the last capture, and return the `posts` and what `failed`.

        A new fault is registered as an incident. A post that failed is made up by the next call.
        `max_age` and `format`, which is `slack` or `json`, override `[alerts]` in the config. With
        `dry_run` nothing is stored or posted.
        """
        if not isinstance(self._stored, Workspace):
            raise PipewhyError("no_workspace", "Alerts need a workspace to remember them.")
        settings = self.config.alerts.overridden(max_age, format)
        alerter = Alerter(self._stored, self._links, settings, who)
        number = self.timeline.row(self.newest)["capture_number"] if self.newest else None
        return alerter.run(lambda: self.why() if number else None, number or 0, dry_run=dry_run)

    def _queries(self, comparison: Comparison | None) -> ArtifactQueries:
        return ArtifactQueries(self._history, comparison)
