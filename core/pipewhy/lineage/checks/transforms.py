"""Checks a transform edge row by row against its declared rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from pipewhy.content.cell_text import cell_texts
from pipewhy.content.mixed import type_name
from pipewhy.errors import suggestion
from pipewhy.lineage.check_result import CheckResult, Reason
from pipewhy.lineage.checks.cents_to_dollars import amounts_equal
from pipewhy.lineage.checks.edge_observations import EdgeSnapshots
from pipewhy.lineage.checks.retained_records import RetainedRecords, check_retained_records
from pipewhy.lineage.graph import LineageGraph
from pipewhy.lineage.observations import Observations

#: The versions of each kind of rule that this release can evaluate.
KNOWN_RULES: Mapping[str, tuple[int, ...]] = {"cents_to_dollars": (1,)}
MOST_EXAMPLES = 20


@dataclass(frozen=True, kw_only=True)
class TransformRule:
    """What a transform edge should do. The only `kind` is `cents_to_dollars`, version 1.

    Each source row must have exactly one target row with the same integer `key`, whose
    `target_column` is the source's `source_column` divided by 100.
    """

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
    """Evaluate `rule` on a `transform` edge, and return a `CheckResult`.

    Args:
        graph: The graph that has the edge.
        observations: What was read at one checkpoint.
        edge_id: The edge's position in the graph.
        rule: What the transform should do.
        source, target: The retained rows of each end. The outcome is `unavailable` if either is
            missing, and `unknown` if either does not match its observed fingerprint.
    """
    ends = EdgeSnapshots.of(graph, observations, edge_id)
    if ends.edge.relation != "transform":
        return ends.other_relation("a transform")
    if unknown := unknown_rule(rule):
        return ends.result("unsupported", unknown)
    if unread := ends.unread():
        return ends.result("unknown", *unread)
    if source is None or target is None:
        sides = [side for side, kept in (("source", source), ("target", target)) if kept is None]
        message = f"The rows of the {' and the '.join(sides)} were not retained."
        return ends.result("unavailable", Reason("not_retained", message))
    unverified = [
        Reason("unverified_rows", f"The {side}'s rows are unverified. {checked.reasons[0].message}")
        for side, kept in (("source", source), ("target", target))
        for checked in [check_retained_records(kept, observations, getattr(ends.edge, side))]
        if checked.outcome != "pass"
    ]
    if unverified:
        return ends.result("unknown", *unverified)
    if unsupported := [
        *_unsupported_columns(rule, "source", source.rows),
        *_unsupported_columns(rule, "target", target.rows),
    ]:
        return ends.result("unsupported", *unsupported)
    reasons = [reason for reason in _violations(rule, source.rows, target.rows) if reason.count]
    if any(reason.code != "missing_amount" for reason in reasons):
        return ends.result("fail", *reasons)
    return ends.result("unavailable" if reasons else "pass", *reasons)


def unknown_rule(rule: TransformRule) -> Reason | None:
    if rule.kind not in KNOWN_RULES:
        message = f"There is no rule {rule.kind!r}{suggestion(rule.kind, KNOWN_RULES)}"
        return Reason("unknown_rule", message)
    if type(rule.version) is not int or rule.version not in KNOWN_RULES[rule.kind]:
        message = f"This release does not know version {rule.version!r} of {rule.kind}."
        return Reason("unknown_rule_version", message)
    return None


def _unsupported_columns(rule: TransformRule, side: str, rows: pl.DataFrame) -> Iterator[Reason]:
    amount = rule.source_column if side == "source" else rule.target_column
    money = "cents" if side == "source" else "dollars"
    for name, role in ((rule.key, "keys"), (amount, money)):
        dtype = rows.schema.get(name)
        if dtype is None:
            message = f"The {side} has no column {name!r}{suggestion(name, rows.columns)}"
            yield Reason("missing_column", message)
        elif not _is_exact(dtype, fractions=role == "dollars"):
            found = (
                "floats" if dtype.is_float() else "text" if dtype == pl.String else type_name(dtype)
            )
            wanted = "decimals" if role == "dollars" else "integers"
            message = (
                f"The {role} in the {side}'s {name!r} are {found}, and the rule needs {wanted}."
            )
            yield Reason("key_type" if role == "keys" else "amount_type", message)


def _is_exact(dtype: pl.DataType, *, fractions: bool) -> bool:
    if isinstance(dtype, pl.Decimal):
        return fractions or dtype.scale == 0
    return dtype == pl.Null or (dtype.is_integer() and dtype != pl.UInt128)


def _violations(
    rule: TransformRule, source: pl.DataFrame, target: pl.DataFrame
) -> Iterator[Reason]:
    keys = [rows.get_column(rule.key).alias("key").to_physical() for rows in (source, target)]
    narrow = all(key.dtype not in (pl.UInt64, pl.Int128) for key in keys)
    keys = [key.cast(pl.Int64 if narrow else pl.Int128) for key in keys]
    old = pl.DataFrame({"key": keys[0], "cents": source.get_column(rule.source_column).alias("c")})
    new = pl.DataFrame(
        {"key": keys[1], "dollars": target.get_column(rule.target_column).alias("d")}
    )
    names = {"key": rule.key, "cents": rule.source_column, "dollars": rule.target_column}

    def fault(code: str, message: str, rows: pl.DataFrame) -> Reason:
        first = rows.bottom_k(MOST_EXAMPLES, by=rows.columns).sort(rows.columns)
        columns = [[(names[each.name], text) for text in cell_texts(each)] for each in first]
        return Reason(code, message, rows.height, tuple(zip(*columns, strict=True)))

    keyed, duplicated = [], []
    for side, rows in (("source", old), ("target", new)):
        yield fault(
            "null_keys", f"Rows of the {side} have no key.", rows.filter(pl.col("key").is_null())
        )
        rows = rows.drop_nulls("key")
        repeated = _duplicates(rows["key"])
        duplicated.append(repeated)
        shares = rows.filter(pl.col("key").is_in(repeated.implode()))
        yield fault("duplicate_keys", f"Rows of the {side} share their key.", shares)
        keyed.append(rows)
    # Rows that share a key cannot be paired, and joining them could make billions of pairs.
    unique = ~pl.col("key").is_in(pl.concat(duplicated).implode())
    paired = keyed[0].filter(unique).join(keyed[1].filter(unique), on="key")
    for side, lacking, rows, other in (
        ("source", "target", keyed[0], keyed[1]),
        ("target", "source", keyed[1], keyed[0]),
    ):
        alone = (
            rows.join(other, on="key", how="anti") if rows.height > paired.height else rows.clear()
        )
        yield fault(f"missing_in_{lacking}", f"Keys of the {side} are not in the {lacking}.", alone)
    equal = amounts_equal(paired["cents"], paired["dollars"])
    yield fault("unequal_amounts", "The dollars are not the cents over 100.", paired.filter(~equal))
    yield fault("missing_amount", "An amount is missing.", paired.filter(equal.is_null()))


def _duplicates(keys: pl.Series) -> pl.Series:
    ordered = keys.sort()
    return ordered.filter(ordered == ordered.shift()).unique()
