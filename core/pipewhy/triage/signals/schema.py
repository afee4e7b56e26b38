"""Columns that are lost, new or of another kind."""

from collections.abc import Collection, Iterator

from pipewhy.triage.finding import Finding
from pipewhy.triage.series import Series, Trial


class Schema:
    def __init__(self, series: Series, ignore: Collection[str]) -> None:
        # A column without values has no kind, and an empty text table may have no columns.
        self._kinds = [
            {
                name: ("text" if column.spelled else column.kind)
                if column.nulls < each.rows
                else None
                for name, column in each.columns.items()
                if name not in ignore
            }
            for each in series.profiles
        ]

    def judge(self, trial: Trial) -> Iterator[Finding]:
        now, states = self._kinds[trial.now], [self._kinds[n] for n in trial.states]
        always = [name for name in states[-1] if all(name in state for state in states)]
        if not now:
            return
        for name in always:
            kinds = {state[name] for state in states} - {None, "other"}
            if name not in now:
                yield _schema(name, 5, f"The column {name} is gone.")
            elif len(kinds) == 1 and now[name] not in (*kinds, None, "other"):
                yield _schema(
                    name, 4, f"{name} holds {now[name]} values, and held {kinds.pop()} values."
                )
        if all(set(state) == set(always) for state in states):
            for name in now.keys() - set(always):
                yield _schema(name, 1.3, f"The column {name} is new.")


def _schema(column: str, strength: float, sentence: str) -> Finding:
    return Finding("schema", "schema", column, strength, sentence, invariant=True)
