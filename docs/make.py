"""Writes the keys and the badges into `app.md`, from the app's own tables: `make docs`."""

from pathlib import Path

from pipewhy_tui.app.keys import KEYS
from pipewhy_tui.text.badges import LEGEND

PAGE = Path(__file__).with_name("app.md")
MARK = "-->\n"


def page() -> str:
    lines = ["", "## Keys", "", "| Key | Does | Where |", "|---|---|---|"]
    for key in KEYS:
        if key.shown:
            lines.append(
                f"| `{key.shown}` | {key.help} | {', '.join(key.only_in) or 'everywhere'} |"
            )
    for title, badges in LEGEND.items():
        lines += ["", f"## {title}", "", "| Shown | Code | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{badge.word}` | `{code}` | {badge.meaning} |" for code, badge in badges.items()
        ]
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return written + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
