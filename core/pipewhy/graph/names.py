"""Resolves the names that people and files use to artifact ids. Ambiguous names are not guessed."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import accumulate

import polars as pl

from pipewhy.errors import PipewhyError, listed
from pipewhy.lineage.ids import UnknownArtifactError, near_matches


def folded(name: pl.Expr) -> pl.Expr:
    """A name in lower case, without the quotes of any SQL dialect."""
    return (
        name.str.normalize("NFC")
        .str.to_lowercase()
        .str.replace_all(r'["`\[\]]', "")
        .str.strip_chars()
    )


def _ends_in(name: pl.Expr, ending: pl.Expr) -> pl.Expr:
    return (name == ending) | name.str.ends_with("." + ending) | name.str.ends_with("/" + ending)


def resolve(name: str, artifacts: pl.DataFrame) -> str:
    wanted = folded(pl.lit(name))
    ids, short, table = (folded(pl.col(column)) for column in ("id", "name", "table"))
    for fitting in (
        pl.col("id") == name,
        ids == wanted,
        _ends_in(table, wanted) | _ends_in(short, wanted) | _ends_in(ids, wanted),
    ):
        found = artifacts.filter(fitting)["id"].unique().sort()
        if len(found) == 1:
            return str(found[0])
        if len(found) > 1:
            raise PipewhyError(
                "ambiguous_artifact", f"{name!r} fits {listed(found.to_list())}: give the id."
            )
    known = artifacts.select(pl.coalesce("label", "id")).to_series()
    raise UnknownArtifactError(
        name, near_matches(name, known) or near_matches(name, artifacts["id"])
    )


def bind(tables: pl.Series, artifacts: pl.DataFrame) -> pl.DataFrame:
    """Match tables to artifacts: by exact id, else by id in any case, else by the end of the name.

    If two tables match one artifact, the closer match wins, and then the longer name.
    """
    named = tables.alias("table").to_frame().with_columns(key=folded(pl.col("table")))
    known = artifacts.select("id", written=pl.coalesce("table", "id"))
    known = known.with_columns(relation=folded(pl.col("written")))
    key, relation = pl.col("key"), pl.col("relation")

    def last_part(name: pl.Expr) -> pl.Expr:
        return name.str.extract(r"([^./]*)$").alias("last")

    by_id = named.join(known.with_columns(key=folded(pl.col("id"))), on="key").select(
        "table", "id", distance=(pl.col("table") != pl.col("id")).cast(pl.Int8)
    )
    # A table may name its database, or the default schema, where the export does not.
    longer_than_declared = (relation.str.contains(".", literal=True) & _ends_in(key, relation)) | (
        key.str.replace(r"^(main|public|default)\.", "") == relation
    )
    # In PostgreSQL two tables may differ only in case.
    exact = _ends_in(pl.col("written"), pl.col("table")).cast(pl.Int8)
    by_relation = (
        named.with_columns(last_part(key))
        .join(known.with_columns(last_part(relation)), on="last")
        .filter(_ends_in(relation, key) | longer_than_declared)
        .select("table", "id", distance=4 - _ends_in(relation, key).cast(pl.Int8) - exact)
    )
    distance = pl.col("distance")
    closest = (
        pl.concat([by_id, by_relation], how="vertical_relaxed")
        .filter(distance == distance.min().over("table"))
        .group_by("table")
        .agg(distance.first(), fits=pl.col("id").unique().sort())
        .with_columns(
            artifact=pl.when(pl.col("fits").list.len() == 1).then(pl.col("fits").list.first()),
            claim=pl.col("table").str.count_matches(".", literal=True).cast(pl.Int64)
            - distance.cast(pl.Int64) * 1000,
        )
    )
    strongest = pl.col("claim") == pl.col("claim").max().over("artifact")
    wins = strongest & (pl.len().over("artifact", "claim") == 1)
    bound = closest.select("table", pl.when(wins).then("artifact").alias("artifact"), "fits")
    return named.select("table").join(bound, on="table", how="left", maintain_order="left")


def fuzzy(text: str, artifacts: pl.DataFrame, most: int) -> pl.DataFrame:
    """The artifacts whose `label` contains the text's letters in order, tightest match first."""
    letters = (pl.escape_regex(each) for each in text[:100] if not each.isspace())
    label = pl.col("label")
    spread = label.str.extract(f"(?i)({'.*?'.join(letters)})").str.len_chars()
    is_whole = label.str.to_lowercase().str.contains(text.lower(), literal=True)
    order = [~is_whole, spread, label.str.len_chars(), label]
    return artifacts.filter(spread.is_not_null()).bottom_k(most, by=order).sort(order)


def fits(name: str, pattern: str) -> bool:
    """Whether a name equals the pattern, or matches it as a case-insensitive glob."""
    return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())


def match_case(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Replace each name by the column that equals it apart from case, if there is one."""
    by_folded = {column.casefold(): column for column in columns}
    return [name if name in columns else by_folded.get(name.casefold(), name) for name in names]


def names_column(patterns: Iterable[str], column: str) -> bool:
    """Whether a pattern fits the column, or a struct that it is a field of."""
    holders = list(accumulate(column.split("."), "{}.{}".format))
    return any(fits(name, pattern) for pattern in patterns for name in holders)
