"""Is a conversion right, row for row?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from pipewhy.content.cell_text import cell_texts
from pipewhy.content.mixed import type_name
from pipewhy.errors import suggestion
from pipewhy.lineage.check_result import CheckResult, Reason
from pipewhy.lineage.checks.cents_to_dollars import amounts_equal
from pipewhy.lineage.checks.edge_observations import Ends
from pipewhy.lineage.checks.retained_records import RetainedRecords, check_retained_records
from pipewhy.lineage.graph import LineageGraph
from pipewhy.lineage.observations import Observations

#: The versions of each kind of rule that this release can evaluate.
KNOWN_RULES: Mapping[str, tuple[int, ...]] = {"cents_to_dollars": (1,)}
MOST_EXAMPLES = 20


@dataclass(frozen=True, kw_only=True)
class TransformRule:
    """Each source row has one target row with the same integer `key`, and the converted amount."""

    kind: str = "cents_to_dollars"
    version: int = 1
    key: str
    source_column: str
    target_column: str


def check_transform(
    graph: LineageGraph,
    observations: Observations,
    edge_id: int,
    rule: TransformRule,
    source: RetainedRecords | None = None,
    target: RetainedRecords | None = None,
) -> CheckResult:
    """Evaluate a rule on a `transform` edge, with only such retained rows as verify."""
    ends = Ends.of(graph, observations, edge_id)
    if ends.edge.relation != "transform":
        return ends.other_relation("a transform")
    if unknown := unknown_rule(rule):
        return ends.result("unsupported", unknown)
    if unread := ends.unread():
        return ends.result("unknown", *unread)
    if source is None or target is None:
        sides = [side for side, kept in (("source", source), ("target", target)) if kept is None]
        said = f"The rows of the {' and the '.join(sides)} were not retained."
        return ends.result("unavailable", Reason("not_retained", said))
    unverified = [
        Reason("unverified_rows", f"The {side}'s rows are unverified. {checked.reasons[0].message}")
        for side, kept in (("source", source), ("target", target))
        for checked in [check_retained_records(kept, observations, getattr(ends.edge, side))]
        if checked.outcome != "pass"
    ]
    if unverified:
        return ends.result("unknown", *unverified)
    if unfit := [*_unfit(rule, "source", source.rows), *_unfit(rule, "target", target.rows)]:
        return ends.result("unsupported", *unfit)
    reasons = [reason for reason in _faults(rule, source.rows, target.rows) if reason.count]
    if any(reason.code != "missing_amount" for reason in reasons):
        return ends.result("fail", *reasons)
    return ends.result("unavailable" if reasons else "pass", *reasons)


def unknown_rule(rule: TransformRule) -> Reason | None:
    if rule.kind not in KNOWN_RULES:
        said = f"There is no rule {rule.kind!r}{suggestion(rule.kind, KNOWN_RULES)}"
        return Reason("unknown_rule", said)
    if type(rule.version) is not int or rule.version not in KNOWN_RULES[rule.kind]:
        said = f"This release does not know version {rule.version!r} of {rule.kind}."
        return Reason("unknown_rule_version", said)
    return None


def _unfit(rule: TransformRule, side: str, rows: pl.DataFrame) -> Iterator[Reason]:
    amount = rule.source_column if side == "source" else rule.target_column
    money = "cents" if side == "source" else "dollars"
    for name, role in ((rule.key, "keys"), (amount, money)):
        dtype = rows.schema.get(name)
        if dtype is None:
            said = f"The {side} has no column {name!r}{suggestion(name, rows.columns)}"
            yield Reason("missing_column", said)
        elif not _is_exact(dtype, fractions=role == "dollars"):
            found = (
                "floats" if dtype.is_float() else "text" if dtype == pl.String else type_name(dtype)
            )
            wanted = "decimals" if role == "dollars" else "integers"
            said = f"The {role} in the {side}'s {name!r} are {found}, and the rule needs {wanted}."
            yield Reason("key_type" if role == "keys" else "amount_type", said)


def _is_exact(dtype: pl.DataType, *, fractions: bool) -> bool:
    if isinstance(dtype, pl.Decimal):
        return fractions or dtype.scale == 0
    return dtype == pl.Null or (dtype.is_integer() and dtype != pl.UInt128)


def _faults(rule: TransformRule, source: pl.DataFrame, target: pl.DataFrame) -> Iterator[Reason]:
    keys = [rows.get_column(rule.key).alias("key").to_physical() for rows in (source, target)]
    narrow = all(key.dtype not in (pl.UInt64, pl.Int128) for key in keys)
    keys = [key.cast(pl.Int64 if narrow else pl.Int128) for key in keys]
    old = pl.DataFrame({"key": keys[0], "cents": source.get_column(rule.source_column).alias("c")})
    new = pl.DataFrame(
        {"key": keys[1], "dollars": target.get_column(rule.target_column).alias("d")}
    )
    names = {"key": rule.key, "cents": rule.source_column, "dollars": rule.target_column}

    def fault(code: str, said: str, rows: pl.DataFrame) -> Reason:
        first = rows.bottom_k(MOST_EXAMPLES, by=rows.columns).sort(rows.columns)
        columns = [[(names[each.name], text) for text in cell_texts(each)] for each in first]
        return Reason(code, said, rows.height, tuple(zip(*columns, strict=True)))

    sound, doubtful = [], []
    for side, rows in (("source", old), ("target", new)):
        yield fault(
            "null_keys", f"Rows of the {side} have no key.", rows.filter(pl.col("key").is_null())
        )
        rows = rows.drop_nulls("key")
        repeated = _repeated(rows["key"])
        doubtful.append(repeated)
        shares = rows.filter(pl.col("key").is_in(repeated.implode()))
        yield fault("duplicate_keys", f"Rows of the {side} share their key.", shares)
        sound.append(rows)
    # Rows that share a key cannot be paired, and joining them could make billions of pairs.
    unique = ~pl.col("key").is_in(pl.concat(doubtful).implode())
    paired = sound[0].filter(unique).join(sound[1].filter(unique), on="key")
    for side, lacking, rows, other in (
        ("source", "target", sound[0], sound[1]),
        ("target", "source", sound[1], sound[0]),
    ):
        alone = (
            rows.join(other, on="key", how="anti") if rows.height > paired.height else rows.clear()
        )
        yield fault(f"missing_in_{lacking}", f"Keys of the {side} are not in the {lacking}.", alone)
    equal = amounts_equal(paired["cents"], paired["dollars"])
    yield fault("unequal_amounts", "The dollars are not the cents over 100.", paired.filter(~equal))
    yield fault("missing_amount", "An amount is missing.", paired.filter(equal.is_null()))


def _repeated(keys: pl.Series) -> pl.Series:
    ordered = keys.sort()
    return ordered.filter(ordered == ordered.shift()).unique()
