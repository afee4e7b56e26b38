"""Which rows, how much and how to repair it: the sentences of `pipewhy explain`."""

from collections.abc import Iterator, Sequence
from datetime import date

from pipewhy.results import Condition, Effect, Fault, Value, amount, date_span, percent
from pipewhy_tui.text.formatting import counted, some

KEPT_ROWS = "These rows were found earlier, and kept with the incident."

_MOST_VALUES, _MOST_RANGES = 6, 4
#: What is wrong with a column, where there is more of a symptom and where there is less.
_WRONG = {
    "nulls": ("is null", "is no longer null"),
    "malformed": ("cannot be read as its type", "can be read as its type again"),
    "zeros": ("is zero or empty", "is no longer zero or empty"),
    "negatives": ("is negative", "is no longer negative"),
    "fractions": ("has decimals", "has lost its decimals"),
    "case": ("starts in another case", "starts in another case"),
    "future": ("lies in the future", ""),
    "outside": ("lies outside its earlier range", ""),
    "unexpected": ("has a value that is not accepted", ""),
    "value": ("is {}", "is no longer {}"),
    "level": ("has shifted", "has shifted"),
    "lag": ("has shifted in time", "has shifted in time"),
}
_VERBS = {"count": "is", "sum": "totals", "mean": "averages"}
_MEND = {
    "source": "Correct the rows of {label}{where}{dated}.",
    "code": "Revert or correct the edit of {label}.",
    "load": "Load what {label} lacks.",
    "run": "Find out why the run of {label} failed.",
}


def value_text(value: Value) -> str:
    return (
        "null" if value is None else repr(value) if isinstance(value, str) else str(value).lower()
    )


def described(segment: Sequence[Condition]) -> str:
    """Such as `region is 'APAC' and store_id is 10 or 11`."""

    def alternatives(values: Sequence[Value]) -> str:
        shown = list(map(value_text, values[:_MOST_VALUES]))
        shown += [f"{len(values) - _MOST_VALUES:,} more"] * (len(values) > _MOST_VALUES)
        return " or ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

    return " and ".join(f"{each.column} is {alternatives(each.values)}" for each in segment)


def headline(fault: Fault) -> str:
    located = fault.located
    if located.rows is None or located.spread == "unknown":
        return fault.finding
    rows = f"rows where {described(located.segment)}" if located.segment else "rows of every kind"
    if fault.symptom == "rows":
        what = f"{rows} are missing" if fault.direction < 0 else f"there are too many {rows}"
    elif fault.symptom == "duplicates":
        what = f"{rows} come more than once"
    else:
        wrong = _WRONG[fault.symptom or ""][fault.direction < 0]
        what = f"{fault.column} {wrong.format(*map(value_text, fault.values))} in {rows}"
    days = _day_count(fault)
    since = f"{'on' if len({*fault.days}) == 1 else 'since'} {fault.days[0]}" if fault.days else ""
    count = f"about {amount(round(located.rows / days))} rows a day" if days > 1 else ""
    count = count or f"about {counted(located.rows, 'row')}"
    clear = (e for e in fault.effects if e.is_clear and e.share and e.over == "days")
    effect = next((f", and {_figure(e)} in {e.label} is {_change(e)}" for e in clear), "")
    # A column's name keeps its case.
    what = what[0].upper() + what[1:] if fault.symptom in ("rows", "duplicates") else what
    return f"{what}{since and ' '}{since}: {count}{effect}."


def _day_count(fault: Fault) -> int:
    first, last = map(date.fromisoformat, fault.bad_days or (str(date.min),) * 2)
    return (last - first).days + 1


def segment_lines(fault: Fault) -> Iterator[str]:
    located = fault.located
    if located.has_changed:
        yield "The table has changed since its capture, and this is about the table as it is now."
    if located.spread == "unknown":
        yield f"Which rows is unknown. {located.reason}"
    elif located.spread == "even":
        tried = f" by {some(located.tried, most=4)}" if located.tried else ""
        yield f"It is spread evenly, as far as these rows can tell: no segment stands out{tried}."
    if located.expected is not None and located.observed is not None:
        where = f"Where {described(located.segment)}" if located.segment else "In all rows"
        yield f"{where}: {_comparison(fault, located.expected, located.observed)}."
    for each in located.segment:
        if each.id != fault.table:
            yield f"{each.column} is joined from {each.label}."
    for other in located.equivalent[:2]:
        is_own = all(each.id == fault.table for each in other)
        yield f"The same rows{f' in {fault.table_label}' * is_own}: {described(other)}."
    if located.left_out:
        yield f"Not tried, for the bound on candidates: {some(located.left_out)}."


def _comparison(fault: Fault, expected: float, observed: float) -> str:
    now, usual = figure_text(fault, observed), figure_text(fault, expected)
    against = "on the good days" if fault.good_days else "before"
    if fault.symptom == "rows":
        return f"{counted(round(observed), 'row')}, where about {usual} were expected"
    if fault.symptom == "level":
        return f"{fault.column} is typically {now}, and was {usual} {against}"
    if fault.symptom == "lag":
        return f"{fault.column} is {now} hours into its row's day, and was {usual} {against}"
    return f"{now} of the rows, against {usual} {against}"


def figure_text(fault: Fault, figure: float) -> str:
    """In the unit of the fault's bars."""
    if fault.symptom == "rows":
        return f"{figure:,.0f}"
    return amount(figure) if fault.symptom in ("level", "lag") else percent(figure)


def effect_lines(fault: Fault) -> Iterator[str]:
    if not fault.effects:
        yield "Unknown: the captures hold no good figures to compare with."
    for each in fault.effects:
        verb = {"gained": "gained", "days": _VERBS[each.aggregate], "whole": "is"}[each.over]
        dates = f" on {date_ranges(each.days)}" if each.days else ""
        change = _change(each) if each.is_clear else "within its usual ups and downs"
        yield (
            f"{each.label}: {_figure(each)} {verb} {amount(each.observed)}{dates}, expected "
            f"{amount(each.expected)}{change and ': '}{change}."
        )


def _figure(effect: Effect) -> str:
    return effect.column or "the row count"


def _change(effect: Effect) -> str:
    if (share := effect.share) is None:
        return ""
    if share >= 2 and effect.expected > 0:
        return f"{amount(share + 1)} times as high"
    size = "over 99%" if -1 < share < -0.99 else percent(abs(share))
    return f"{size} too {'high' if share > 0 else 'low'}"


def date_ranges(days: Sequence[str]) -> str:
    """Days in a row are written as one range."""
    runs: list[list[str]] = []
    for day in days:
        if runs and (date.fromisoformat(day) - date.fromisoformat(runs[-1][-1])).days == 1:
            runs[-1].append(day)
        else:
            runs.append([day])
    if len(runs) > _MOST_RANGES:
        return f"{len(days)} days from {days[0]} to {days[-1]}"
    return some([date_span((run[0], run[-1])) for run in runs], most=_MOST_RANGES)


def repair_steps(fault: Fault) -> Iterator[tuple[str, bool]]:
    """Each step, and whether it is a command."""
    repair = fault.repair
    days = repair.days or fault.days
    dated = own_days = f" dated {date_span(days)}" if days else ""
    if repair.dated:
        own_days = f" dated {date_span(repair.dated[1:])} in {repair.dated[0]}"

    def labels(how: str) -> str:
        return some([each.label for each in repair.rebuild if each.how == how], most=6)

    if repair.mend:
        where = f" where {described(fault.located.segment)}" if fault.located.segment else ""
        where += "," * bool(where and dated)
        yield _MEND[repair.mend].format(label=fault.label, dated=own_days, where=where), False
    if names := labels("by_hand"):
        yield f"Delete the rows{dated} from {names}, whose config forbids a full refresh.", False
    if names := some(repair.to_fill_in, most=6):
        cause = "what dbt was given is not stored, or changed as the fault began"
        yield f"In --vars, fill in the right value of {names}: {cause}.", False
    yield from ((command, True) for command in repair.commands)
    if repair.rebuild and not repair.commands:
        yield f"Rebuild in this order: {some([e.label for e in repair.rebuild], most=12)}.", False
    if names := labels("full_refresh"):
        yield f"The full refresh is for {names}, and keeps only what the inputs still hold.", False
    if names := labels("backfill"):
        yield f"The backfill of the rows{dated} is for {names}.", False
    if names := labels("snapshot"):
        yield f"The history in {names} keeps the wrong versions. Never rebuild a snapshot.", False
