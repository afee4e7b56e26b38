"""A pipeline's captures as files, with the questions to ask of them and the true answers."""

import hashlib
from datetime import datetime

from msgspec import Struct, field

ALARMS = ("suspect", "ambiguous")


class Capture(Struct):
    id: str
    parent: str | None
    at: datetime
    #: These paths are absolute, or relative to the pipeline's folder.
    tables: str
    lineage: str
    workspace: str = "workspace"


class Case(Struct):
    checkpoint: str
    #: Empty on a healthy day.
    origins: list[str] = []
    since: str | None = None
    kind: str = "healthy"
    what: str = ""
    #: Within a week of a real incident, an alarm that goes on is no mistake.
    clear_of_incidents: bool = True


class Suspect(Struct):
    table: str
    since: str | None
    reason: str


class Answer(Struct):
    verdict: str
    suspects: list[Suspect]


class History(Struct):
    #: Parents come before their children.
    captures: list[Capture]
    cases: list[Case]
    edges: list[tuple[str, str]]
    #: Every table is listed. Only the baseline is told these.
    time_columns: dict[str, str | None]
    #: The tables of the artifacts that go by another id, as dbt's do.
    tables_by_id: dict[str, str] = field(default_factory=dict)

    def leading_to(self, cases: list[Case]) -> list[Capture]:
        needed = {case.checkpoint for case in cases}
        for capture in reversed(self.captures):
            if capture.id in needed and capture.parent:
                needed.add(capture.parent)
        return [capture for capture in self.captures if capture.id in needed]


def opaque_id(*parts: object) -> str:
    """A checkpoint id that tells neither the order of captures nor which are faulty."""
    return "c" + hashlib.sha256(repr(parts).encode()).hexdigest()[:9]
