"""Which rows of the live table hold the fault, and the result of the query that shows it."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.console import Group, RenderableType

from pipewhy.errors import PipewhyError
from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Entry, Page, fixed, titled
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.code_change import change_lines, change_sentences
from pipewhy_tui.text.explain import RowTable, SegmentBars, example_table, explain_headline
from pipewhy_tui.text.fault import effect_lines, repair_steps, segment_lines
from pipewhy_tui.text.formatting import Part, Row, counted, fitted, line
from pipewhy_tui.text.layout import note, paragraphs

_LABELS, _MOST_DIFF_LINES = 10, 200


class ExplainPage(Page):
    ABOUT = (
        "Which rows hold the fault, read from the live table just now. Enter on the query runs it, "
        "y copies a line, and n registers an incident that keeps all but the example rows."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        self.title = line("Explain")
        self._texts: list[str] = []
        self._listed: list[tuple[str, Entry]] = []
        details, problem = self.case.explained
        if details is None or (fault := details.fault) is None:
            self.empty = advice.advice("There is no suspect to explain.", "w shows the verdict.")
            return
        self.headline = explain_headline(fault)
        bars = SegmentBars(fault) if fault.located.bars else None
        unread = [f"Which rows is unknown. {problem}"] * bool(problem)
        for said in unread or segment_lines(fault):
            self._add("rows", said, paragraphs(bars, line(said)))
        for said, effect in zip(effect_lines(fault), [*fault.effects, None], strict=False):
            to = Place("artifact", effect.id) if effect else None
            self._add("effect", said, line(said), to)
        if table := example_table(details.examples):
            bad, good = (len(each) for each in details.examples)
            said = " and ".join(
                counted(count, f"{kind} row")
                for kind, count in (("bad", bad), ("good", good))
                if count
            )
            self._add("examples", f"{said}, not stored.", table)
        if fault.change:
            whole = Group(*change_lines(fault.change, _MOST_DIFF_LINES))
            for said in [*change_sentences(fault.change)] or ["Its SQL changed."]:
                self._add("change", said, whole)
        if fault.query:
            body = paragraphs(
                note("Enter runs it, and y copies it."), line((fault.query, "accent"))
            )
            self._add("confirm", (fault.query, "accent"), body, Place("query"))
        for step, is_command in repair_steps(fault):
            shown: Part = (step, "accent") if is_command else step
            advised = note("y copies it. pipewhy never runs it.") if is_command else None
            self._add("repair", shown, paragraphs(line(shown), advised))
        yield "", [entry for _, entry in self._listed]

    def _add(self, topic: str, text: Part, body: RenderableType, to: Place | None = None) -> None:
        is_first = all(topic != earlier for earlier, _ in self._listed)
        shown = line(fitted((topic * is_first, "accent"), _LABELS), text)
        origin = self.case.explanation.suspects[0].id if self.case.explanation else None
        detail = partial(titled, topic.capitalize(), body)
        self._listed.append((topic, Entry(str(len(self._texts)), fixed(shown), to, origin, detail)))
        self._texts.append(line(text).plain)

    def copied(self, row: Row) -> str:
        return self._texts[int(self.entry(row).key)]


class QueryPage(Page):
    ABOUT = (
        "The result of the query that shows the fault, which was run on the live table just now."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        self.title = line("The query's result")
        details, _ = self.case.explained
        if not (details and details.fault):
            return
        self.headline = explain_headline(details.fault)
        try:
            result = details.run_query()
        except PipewhyError as error:
            self.empty = advice.advice("The query could not be run.", error.message)
            return
        rows = result.to_dicts()
        table = RowTable([(None, row) for row in rows]) if rows else note("It gave no rows.")
        self.empty = paragraphs(table, line((details.fault.query or "", "muted")))
        yield from ()
