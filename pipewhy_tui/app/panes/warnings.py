"""All that was worth a warning while the workspace or the exports were read."""

from collections.abc import Iterator, Sequence
from functools import partial

from pipewhy_tui.app.panes.view import Detail, Entry, Page, fixed
from pipewhy_tui.text.formatting import counted, line


class Warnings(Page):
    ABOUT = "What was left out or in doubt while this was read."
    IDLE_KEYS = ("enter",)

    def sections(self) -> Iterator[tuple[str, Sequence[Entry]]]:
        found = self.case.warnings
        self.title, self.empty = line(counted(len(found), "warning")), line("There is no warning.")
        yield (
            "",
            [
                Entry(str(n), fixed(line(each)), detail=partial(_whole, each))
                for n, each in enumerate(found)
            ],
        )


def _whole(warning: str) -> Detail:
    return "Warning", line(warning)
