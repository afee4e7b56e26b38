"""The verdict in full."""

from collections.abc import Iterator, Sequence
from functools import partial

from pipewhy.answers.explanation import NamedSuspect
from pipewhy_tui.panes import advice
from pipewhy_tui.panes.view import Detail, Entry, Page, fixed
from pipewhy_tui.places import Place
from pipewhy_tui.wording import details, verdicts
from pipewhy_tui.wording.lines import Row
from pipewhy_tui.wording.text import Part, line


class WhyPage(Page):
    ABOUT = (
        "The likeliest origin, with its evidence. It is a place to look first, and no proof. "
        "y copies the selected line, such as the query that confirms it."
    )

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        found = self.case.explanation
        if found is None:
            waiting = line("The tables are still being judged.")
            self.empty = waiting if self.case.awaits_verdict else advice.no_comparison(self.case)
            return
        self.title, self._texts = line("Why"), {}
        first = found.suspects[0].id if found.suspects else None
        yield "Suspects", [self._suspect(each) for each in found.suspects]
        sections: dict[str, list[Entry]] = {}
        title = ""
        for number, (label, part) in enumerate(verdicts.briefing(found)):
            title = label.capitalize() or title
            if part:
                self._texts[str(number)] = line(part).plain
                leads_to = Place("downstream", first) if label in ("path", "exposed") else None
                entry = Entry(
                    str(number), fixed(line(part)), leads_to, first, partial(_whole, title, part)
                )
                sections.setdefault(title, []).append(entry)
        yield from sections.items()

    def copied(self, row: Row) -> str:
        return self._texts.get(self.entry(row).key) or super().copied(row)

    def _suspect(self, suspect: NamedSuspect) -> Entry:
        text = line(("▲ ", "alarm"), (suspect.label, "bold"), (f"  since {suspect.since}", "muted"))
        body = details.paragraphs(line(" ".join(suspect.evidence)), line(" ".join(suspect.grounds)))
        place = Place("artifact", suspect.id)
        return Entry(
            f"suspect {suspect.id}", fixed(text), place, suspect.id, lambda: (suspect.label, body)
        )


def _whole(title: str, part: Part) -> Detail:
    return title, line(part)
