"""The tests that a step is put to. Each gives findings, in the table's own units."""

from collections.abc import Collection, Iterator, Mapping
from typing import Protocol

from pipewhy.triage.finding import Finding
from pipewhy.triage.series import Series, Trial
from pipewhy.triage.signals.column import Column, Columns
from pipewhy.triage.signals.parents import Parent
from pipewhy.triage.signals.past import Past
from pipewhy.triage.signals.repeats import Repeats
from pipewhy.triage.signals.schema import Schema
from pipewhy.triage.signals.volume import Volume


class Signal(Protocol):
    def judge(self, trial: Trial) -> Iterator[Finding]: ...


def signals_for(
    series: Series, parents: Mapping[str, Series], ignore: Collection[str]
) -> list[Signal]:
    names = dict.fromkeys(
        name for each in series.profiles for name in each.columns if name not in ignore
    )
    columns = [Column(series, name) for name in names]
    return [
        Schema(series, ignore),
        Volume(series, columns),
        Repeats(series, columns),
        Past(series, columns),
        Columns(columns),
        *(
            Parent(series, columns, label, parent, joins=len(parents) > 1)
            for label, parent in parents.items()
        ),
    ]
