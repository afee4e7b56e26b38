"""Parses `pipewhy.toml` and a dbt model's `meta.pipewhy`. An unknown key is an error."""

import codecs
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args

import msgspec

from pipewhy.errors import PipewhyError, suggestion
from pipewhy.lineage import IncidentPolicy, TransformRule
from pipewhy.spans import parse_span

_Shape = TypeVar("_Shape", bound=msgspec.Struct)


class _Copy(msgspec.Struct):
    source: str
    target: str


class _Transform(_Copy):
    rule: str
    key: str
    source_column: str
    target_column: str
    version: int = 1


class _Table(msgspec.Struct):
    key: str | list[str] = []
    ignore: str | list[str] = []
    private: str | list[str] = []
    retain: bool = False
    time_column: str | bool | None = None
    cadence: str | None = None
    sensitivity: str | None = None
    recent: str | bool | None = None
    encoding: str | None = None


class _Why(msgspec.Struct):
    sensitivity: str | None = None


class _Incidents(msgspec.Struct):
    window_days: float = 7
    version: int = 1


class _Profiles(msgspec.Struct):
    values: bool = True
    private: str | list[str] = []


class _Retention(msgspec.Struct):
    checkpoints: Annotated[int, msgspec.Meta(ge=1)] | None = None
    days: Annotated[float, msgspec.Meta(gt=0, le=36_500)] | None = None
    rows: Annotated[int, msgspec.Meta(ge=0)] | None = None


class _Webhook(msgspec.Struct):
    variable: str
    format: str | None = None


class _Alerts(msgspec.Struct):
    format: str = "slack"
    max_age: str | None = None
    owners: dict[str, str | dict[str, Any]] = {}


class _Edges(msgspec.Struct):
    copy: str | dict[str, Any] | list[dict[str, Any]] = []
    transform: dict[str, Any] | list[dict[str, Any]] = []


class _File(_Edges):
    workspace: str = ""
    encoding: str | None = None
    retain: str | list[str] = []
    tables: dict[str, Any] = {}
    incidents: dict[str, Any] = {}
    profiles: dict[str, Any] = {}
    retention: dict[str, Any] = {}
    why: dict[str, Any] = {}
    alerts: dict[str, Any] = {}


@dataclass(frozen=True)
class DeclaredEdge:
    """A copy edge, or a transform edge if it has a `rule`. Its names are not yet resolved."""

    where: str
    source: str
    target: str
    rule: TransformRule | None = None


Sensitivity: TypeAlias = Literal["low", "normal", "high"]


@dataclass(frozen=True)
class Cadence:
    """A load is due every so many `days`. With infinity, none ever is."""

    days: float
    working_days_only: bool = False


_CADENCES = {
    "hourly": Cadence(1 / 24),
    "daily": Cadence(1),
    "working days": Cadence(1, working_days_only=True),
    "weekly": Cadence(7),
    "monthly": Cadence(31),
    "irregular": Cadence(math.inf),
}


@dataclass(frozen=True)
class TableSettings:
    where: str = ""
    key: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    retain: bool = False
    private: tuple[str, ...] = ()
    #: The column that says when a row arrived. Empty for none, and None to have it inferred.
    time_column: str | None = None
    cadence: Cadence | None = None
    sensitivity: Sensitivity | None = None
    #: How far back a capture reads it. Zero for all of it, and None to follow `--recent`.
    recent: timedelta | None = None
    #: Of its text files, by Python's name for it. None to follow `Config.encoding`.
    encoding: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that these settings name."""
        named = (name for name in (*self.ignore, *self.private) if "*" not in name)
        return (*self.key, *named, *filter(None, [self.time_column]))


@dataclass(frozen=True)
class Retention:
    """What `prune` keeps: the last N `checkpoints` or `days`, and N captures' `rows`."""

    checkpoints: int | None = None
    days: float | None = None
    rows: int | None = None


@dataclass(frozen=True)
class Webhook:
    """Its URL is a secret, so only the environment `variable` that holds it is named."""

    variable: str = "PIPEWHY_WEBHOOK_URL"
    #: `slack` or `json`.
    format: str = "slack"


@dataclass(frozen=True)
class AlertSettings:
    webhook: Webhook = Webhook()
    #: Without it, the last capture is too old when `why` says so.
    max_age: timedelta | None = None
    #: By the owner's name in lower case.
    owners: Mapping[str, Webhook] = field(default_factory=dict)

    def overridden(self, max_age: timedelta | None, form: str | None) -> "AlertSettings":
        """`form` applies to the main webhook."""
        webhook = _webhook(
            self.webhook.variable, form or self.webhook.format, "The alert's options"
        )
        return AlertSettings(webhook, max_age or self.max_age, self.owners)


@dataclass(frozen=True, eq=False)
class Config:
    edges: tuple[DeclaredEdge, ...] = ()
    tables: Mapping[str, TableSettings] = field(default_factory=dict)
    retain: tuple[str, ...] = ()
    policy: IncidentPolicy = field(default_factory=IncidentPolicy)
    #: Patterns for the columns, of any table, whose values no profile may hold.
    private: tuple[str, ...] = ()
    retention: Retention = field(default_factory=Retention)
    sensitivity: Sensitivity = "normal"
    alerts: AlertSettings = field(default_factory=AlertSettings)
    #: The settings as they were written. None without a file, or if it only names a workspace.
    document: Mapping[str, Any] | None = None
    #: Of the text files of the tables that set none. None for UTF-8.
    encoding: str | None = None


def parse_config(document: Mapping[str, Any], where: str) -> Config:
    file = _section(document, _File, where)
    incidents = _section(file.incidents, _Incidents, f"{where}, [incidents]")
    try:
        policy = IncidentPolicy(incidents.version, timedelta(days=incidents.window_days))
    except (ValueError, OverflowError):
        cause = "window_days must be above 0 and up to 36500, and the version 1 or more"
        raise config_error(f"{where}, [incidents]", cause) from None
    tables = {
        name: _table(value, f"{where}, [tables.{name!r}]") for name, value in _named(file.tables)
    }
    profiles = _section(file.profiles, _Profiles, f"{where}, [profiles]")
    kept = _section(file.retention, _Retention, f"{where}, [retention]")
    why = _section(file.why, _Why, f"{where}, [why]")
    private = _many(profiles.private) if profiles.values else ("*",)
    return Config(
        _edges(file, where, {}),
        tables,
        _many(file.retain),
        policy,
        private,
        Retention(kept.checkpoints, kept.days, kept.rows),
        _sensitivity(why.sensitivity, f"{where}, [why]") or "normal",
        _alerts(file.alerts, f"{where}, [alerts]"),
        None if [*document] == ["workspace"] else {**document, "workspace": ""},
        _encoding(file.encoding, where),
    )


def parse_meta(meta: Any, artifact_id: str) -> Config:
    """The same keys as in the file, with the model itself as the target and the table."""
    where = f"{artifact_id}, meta.pipewhy"
    _refuse_unknown(meta, (*_Edges.__struct_fields__, *_Table.__struct_fields__), where)
    edges, table = (
        {k: v for k, v in meta.items() if k in s.__struct_fields__} for s in (_Edges, _Table)
    )
    declared = _edges(_section(edges, _Edges, where), where, {"target": artifact_id})
    return Config(declared, {artifact_id: _table(table, where)})


def config_error(where: str, cause: str) -> PipewhyError:
    return PipewhyError("invalid_config", f"{where}: {cause}{'' if cause[-1] in '.?' else '.'}")


def _edges(found: _Edges, where: str, defaults: dict[str, str]) -> tuple[DeclaredEdge, ...]:
    edges = []
    for relation, entries in (("copy", found.copy), ("transform", found.transform)):
        for number, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
            place = f"{where}, {relation} {number}"
            values = defaults | ({"source": entry} if isinstance(entry, str) else entry)
            edge = _section(values, _Copy if relation == "copy" else _Transform, place)
            edges.append(DeclaredEdge(place, edge.source, edge.target, _rule(edge)))
    return tuple(edges)


def _rule(edge: _Copy) -> TransformRule | None:
    if not isinstance(edge, _Transform):
        return None
    return TransformRule(
        kind=edge.rule,
        version=edge.version,
        key=edge.key,
        source_column=edge.source_column,
        target_column=edge.target_column,
    )


def _table(value: Any, where: str) -> TableSettings:
    table = _section(value, _Table, where)
    if table.time_column is True:
        raise config_error(where, "time_column takes the name of a column, or false for none")
    return TableSettings(
        where,
        _many(table.key),
        _many(table.ignore),
        table.retain,
        _many(table.private),
        "" if table.time_column is False else table.time_column,
        _cadence(table.cadence, where),
        _sensitivity(table.sensitivity, where),
        _recent(table.recent, where),
        _encoding(table.encoding, where),
    )


def _encoding(name: str | None, where: str) -> str | None:
    if name is None:
        return None
    try:
        # Unlike a look-up, this refuses a codec that gives no text, such as `zip`.
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        cause = f"there is no encoding {name!r}: give one such as utf-8, cp1252 or utf-16"
        raise config_error(where, cause) from None


def _recent(value: str | bool | None, where: str) -> timedelta | None:
    if value is None or value is False:
        return None if value is None else timedelta()
    try:
        return parse_span(str(value))
    except PipewhyError:
        raise config_error(where, "recent takes a span such as 3d, or false for all rows") from None


def _cadence(text: str | None, where: str) -> Cadence | None:
    if text is None:
        return None
    try:
        return _CADENCES.get(text.lower()) or Cadence(parse_span(text) / timedelta(days=1))
    except PipewhyError:
        choices = f"{', '.join(_CADENCES)}, or a span such as 6h or 3d"
        raise config_error(where, f"there is no cadence {text!r}, only {choices}") from None


def _sensitivity(text: str | None, where: str) -> Sensitivity | None:
    levels: dict[str, Sensitivity] = {level: level for level in get_args(Sensitivity)}
    if text is not None and text.lower() not in levels:
        raise config_error(where, f"there is no sensitivity {text!r}, only {', '.join(levels)}")
    return levels[text.lower()] if text else None


def _webhook(variable: str, form: str, where: str) -> Webhook:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):
        cause = "give the name of the environment variable that holds the URL, which is a secret"
        raise config_error(where, cause)
    if form.lower() not in ("slack", "json"):
        raise config_error(where, "format takes slack or json")
    return Webhook(variable, form.lower())


def _alerts(value: Any, where: str) -> AlertSettings:
    alerts, owners = _section(value, _Alerts, where), {}
    for owner, given in alerts.owners.items():
        place = f"{where}, the owner {owner!r}"
        own = _section({"variable": given} if isinstance(given, str) else given, _Webhook, place)
        owners[owner.casefold()] = _webhook(own.variable, own.format or alerts.format, place)
    try:
        max_age = None if alerts.max_age is None else parse_span(alerts.max_age)
    except PipewhyError:
        raise config_error(where, "max_age takes a span such as 26h") from None
    return AlertSettings(_webhook(Webhook.variable, alerts.format, where), max_age, owners)


def _named(tables: Mapping[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """To TOML, `[tables.raw.payments]` without quotes is a table within a table."""
    found = []
    for name, value in tables.items():
        nested = (
            isinstance(value, dict) and value and all(isinstance(v, dict) for v in value.values())
        )
        found += _named(value, f"{prefix}{name}.") if nested else [(prefix + name, value)]
    return found


def _many(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _section(value: Any, shape: type[_Shape], where: str) -> _Shape:
    _refuse_unknown(value, shape.__struct_fields__, where)
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        cause = str(error).replace("Object missing required field", "it lacks the key")
        cause = cause.replace(" - at `$.", " for `").replace("`", "'")
        raise config_error(where, cause[0].lower() + cause[1:]) from None


def _refuse_unknown(value: Any, known: tuple[str, ...], where: str) -> None:
    if not isinstance(value, Mapping):
        raise config_error(where, "this must hold keys and values")
    for key in value:
        if key not in known:
            ending = suggestion(key, known)
            ending = f", only {', '.join(known)}." if ending == "." else ending
            raise config_error(where, f"there is no key {key!r}{ending}")
