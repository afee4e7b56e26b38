"""The full verdict, with charts of its evidence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from rich.console import RenderableType
from rich.text import Text

from pipewhy.results import Explanation
from pipewhy_tui.app.panes import advice
from pipewhy_tui.app.panes.view import Detail, Entry
from pipewhy_tui.app.panes.wrapped import Passage, WrappedPage
from pipewhy_tui.app.places import Place
from pipewhy_tui.text.charts import finding_charts, path_chart
from pipewhy_tui.text.fault import headline
from pipewhy_tui.text.formatting import line
from pipewhy_tui.text.layout import note, paragraphs
from pipewhy_tui.text.verdict import drift_shown, verdict_line, verdict_summary

#: Draws charts of so many lines.
_Charts: TypeAlias = Callable[[int], RenderableType]

_MOST_DRIFT = 20
_NARROW_CHART, _WIDE_CHART = 5, 10
#: A small screen shows only the first lines. The other topics follow in their own order.
_FIRST_TOPICS = ("evidence", "when", "change", "how sure", "exposed", "rows", "confirm")


class WhyPage(WrappedPage):
    ABOUT = (
        "The likeliest origin, with its evidence. It is where to look first, not a proven cause. "
        "y copies the selected line, such as the query that confirms it."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        found = self.case.explanation
        if found is None:
            waiting = line("The tables are still being judged.")
            self.empty = waiting if self.case.awaits_verdict else advice.no_comparison(self.case)
            return
        self.title = line("Why")
        self.passages, self.headline = [], verdict_line(found, self.case.clock())
        first = found.suspects[0].id if found.suspects else None
        leads = {
            "evidence": Place("artifact", first),
            "change": Place("sql", first),
            "exposed": Place("downstream", first),
            "path": Place("graph", first),
            "incidents": Place("incidents", cursor=first),
            "confirm": Place("query"),
            "next": Place("explain"),
        }
        entries: list[Entry] = []
        drift = drift_shown(found, _MOST_DRIFT)
        # The first finding's chart stands below the answers, which it would push away.
        if first and (chart := _chart_of(found, "evidence", 0)):
            self.pinned = partial(chart, _NARROW_CHART), _NARROW_CHART + 1
        for topic, texts in self._topics(found).items():
            for place, text in enumerate(texts):
                to, about, charts = leads.get(topic), first, _chart_of(found, topic, place)
                if topic == "drift" and place:
                    to = Place("artifact", about := drift[place - 1].id)
                has_pin = topic == "exposed"
                picture = partial(charts, _NARROW_CHART) if charts and entries else None
                passage = Passage(topic * (not place), text, picture, has_pin, topic == "confirm")
                detail = partial(_detail, found, charts, topic)
                entries.append(self.entry_for(passage, to, about, detail))
        yield "", entries

    def _topics(self, found: Explanation) -> dict[str, list[Text]]:
        incidents = self.case.investigation.incidents_of(found)
        topics: dict[str, list[Text]] = {name: [] for name in _FIRST_TOPICS if found.suspects}
        topic = ""
        for label, part in verdict_summary(found, incidents, self.case.clock(), _MOST_DRIFT):
            topic = label or topic
            if text := line("e finds which rows, and the repair." if topic == "next" else part):
                topics.setdefault(topic, []).append(text)
        if (fault := self.case.investigation.known_fault(found)) and fault.located.segment:
            topics["rows"] = [line(headline(fault))]
        return topics


def _chart_of(found: Explanation, topic: str, place: int) -> _Charts | None:
    if topic == "evidence" and place < len((first := found.suspects[0]).findings):
        return partial(finding_charts, found, first.seen_in, first.findings[place])
    if topic == "drift" and place:
        drift = drift_shown(found, _MOST_DRIFT)[place - 1]
        return partial(finding_charts, found, drift.id, drift.finding)
    return None


def _detail(found: Explanation, charts: _Charts | None, topic: str) -> Detail:
    """The line's own charts, or else those of the first finding, and the path."""
    charts = charts or (_chart_of(found, "evidence", 0) if found.suspects else None)
    hint = note("Enter runs the query, and y copies it.") if topic == "confirm" else None
    path = path_chart(found) if found.path else None
    body = paragraphs(hint, charts(_WIDE_CHART) if charts else None, path)
    return "Charts", body if charts or path else note("A line about drift shows its chart here.")
