"""Which rows of the live table hold the fault, and the result of the query that shows it."""

from collections.abc import Iterator, Sequence
from functools import partial

from rich.console import Group, RenderableType

from pipewhy.errors import PipewhyError
from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Detail, Entry, Page
from pipewhy_tui.app.panes.wrapped import Passage, WrappedPage
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.code_change import change_lines, change_sentences
from pipewhy_tui.text.explain import RowTable, SegmentBars, example_table, explain_headline
from pipewhy_tui.text.fault import KEPT_ROWS, effect_lines, repair_steps, segment_lines
from pipewhy_tui.text.formatting import Part, counted, line
from pipewhy_tui.text.layout import note, paragraphs

_MOST_DIFF_LINES = 200


class ExplainPage(WrappedPage):
    ABOUT = (
        "Which rows hold the fault, read from the live table just now. Enter on the query runs it, "
        "y copies a line, and n registers an incident that keeps all but the example rows."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        self.title = line("Explain")
        self.passages = []
        self._listed: list[tuple[str, Entry]] = []
        details, problem = self.case.explained
        if details is None or (fault := details.fault) is None:
            self.empty = advice.advice("There is no suspect to explain.", "w shows the verdict.")
            return
        self.headline = explain_headline(fault)
        self._bars = bars = SegmentBars(fault) if fault.located.bars else None
        rows = [*segment_lines(fault)]
        if problem and fault.located.spread == "unknown":
            rows = [f"Which rows is unknown. {problem}"]
        elif problem:
            rows.append(f"{KEPT_ROWS} {problem}")
        for number, said in enumerate(rows):
            self._add("rows", said, None if number else bars)
        for said, effect in zip(effect_lines(fault), [*fault.effects, None], strict=False):
            self._add("effect", said, to=Place("artifact", effect.id) if effect else None)
        self._examples = table = example_table(details.examples)
        if table:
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
            hint = note("Enter runs it, and y copies it.")
            self._add("confirm", (fault.query, "accent"), hint, Place("query"))
        for step, is_command in repair_steps(fault):
            shown: Part = (step, "accent") if is_command else step
            advised = note("y copies it. pipewhy never runs it.") if is_command else None
            self._add("repair", shown, advised)
        yield "", [entry for _, entry in self._listed]

    def _add(
        self, topic: str, text: Part, body: RenderableType | None = None, to: Place | None = None
    ) -> None:
        label = topic * all(topic != earlier for earlier, _ in self._listed)
        picture = (lambda: body) if body else None
        passage = Passage(label, line(text), picture, is_folded=topic == "confirm")
        origin = self.case.explanation.suspects[0].id if self.case.explanation else None
        detail = partial(self._detail, topic, body)
        self._listed.append((topic, self.entry_for(passage, to, origin, detail)))

    def _detail(self, topic: str, body: RenderableType | None) -> Detail:
        """A line without a picture of its own shows those of the rows."""
        if body is None or body is self._bars:
            return "Rows", paragraphs(self._bars, self._examples)
        return topic.capitalize(), body


class QueryPage(Page):
    ABOUT = (
        "The result of the query that shows the fault, which was run on the live table just now."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        self.title = line("The query's result")
        details, _ = self.case.explained
        if not (details and details.fault):
            return
        self.headline, self.whole_text = explain_headline(details.fault), details.fault.query
        try:
            result = details.run_query()
        except PipewhyError as error:
            self.empty = advice.advice("The query could not be run.", error.message)
            return
        rows = result.to_dicts()
        table = RowTable([(None, row) for row in rows]) if rows else note("It gave no rows.")
        self.empty = paragraphs(table, line((details.fault.query or "", "muted")))
        yield from ()
