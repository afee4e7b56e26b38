"""What is muted or accepted: `pipewhy mute`, `muted` and `unmute`."""

from collections.abc import Sequence

from rich.text import Text

from pipewhy.results import Muted
from pipewhy_tui.text.formatting import line, moment
from pipewhy_tui.text.layout import Lines, heading, note

_HEADINGS = {"mute": "Muted", "acceptance": "Accepted", "ignore": "Ignored in the config"}


def mute_output(entry: Muted, width: int) -> Lines:
    yield line(("✓ ", "good"), "Muted ", _subject(entry), f" {_extent(entry)}.")
    yield note(
        f"What other tables inherit from it is muted too. To undo: pipewhy unmute {entry.id}"
    )


def unmute_output(entry: Muted, width: int) -> Lines:
    if entry.kind == "mute":
        yield line(("✓ ", "good"), f"Removed the mute {entry.id} of ", _subject(entry), ".")
    else:
        yield line(
            ("✓ ", "good"), "Undid the acceptance of ", _subject(entry), f" {_extent(entry)}."
        )


def muted_output(entries: Sequence[Muted], width: int) -> Lines:
    if not entries:
        yield line("Nothing is muted, accepted or ignored.")
        return
    id_width = max(len(each.id) for each in entries)
    for kind, title in _HEADINGS.items():
        if listed := [each for each in entries if each.kind == kind]:
            yield heading(title, len(listed))
        for each in listed:
            extent = (f"  {_extent(each)}", "changed" if each.expired else "")
            yield line((f"  {each.id:<{id_width}}  ", "accent"), _subject(each), extent)
            if each.who:
                reason = f": {each.note}" if each.note else ""
                yield note(f"  {'':<{id_width}}  {each.who}, {moment(each.at)} UTC{reason}")
    if any(each.kind != "ignore" for each in entries):
        yield note("To undo a mute or an acceptance: pipewhy unmute ID")


def _subject(entry: Muted) -> Text:
    parts = (("column", entry.column), ("metric", entry.metric))
    narrowed = ", ".join(f"{label} {name}" for label, name in parts if name)
    return line((entry.artifact, "bold"), narrowed and f" ({narrowed})")


def _extent(entry: Muted) -> str:
    if entry.kind != "mute":
        return f"at {entry.checkpoint}" if entry.checkpoint else ""
    if entry.until is None:
        return "for good"
    return f"{'expired' if entry.expired else 'until'} {moment(entry.until)} UTC"
