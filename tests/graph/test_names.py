import polars as pl
import pytest

from harness import manifest, node
from pipewhy.errors import PipewhyError
from pipewhy.exports import read_exports
from pipewhy.graph import PipelineGraph


@pytest.fixture
def lineage(folder):
    nodes = {
        "model.orders": node("orders", schema="marts"),
        "model.raw_orders": node("orders", schema="raw") | {"name": "raw_orders"},
        "model.Pay": node("pay") | {"relation_name": "`DB`.`Raw`.`PAYMENTS`"},
        "model.gone": node("gone", config={"materialized": "ephemeral"}),
    }
    return PipelineGraph(read_exports([folder.write("m.json", manifest(nodes=nodes))]).declarations)


def bound(lineage, *tables):
    return lineage.bind(pl.Series(tables))["artifact"].to_list()


def test_a_table_binds_by_id_or_by_the_end_of_a_relation(lineage):
    assert bound(lineage, "model.orders", "RAW.Orders", '"raw"."payments"') == [
        "model.orders",
        "model.raw_orders",
        "model.Pay",
    ]


def test_a_file_name_from_macos_binds_despite_its_split_accents(folder):
    edges = folder.write("e.csv", "source,target\ncaf\u00e9,b\n")
    assert bound(PipelineGraph(read_exports([edges]).declarations), "cafe\u0301") == ["caf\u00e9"]


def test_no_guess_is_made(lineage):
    assert bound(lineage, "orders", "ments", "gone", "other.payments") == [None] * 4
    assert lineage.bind(pl.Series(["orders"]))["fits"][0].len() == 2


def test_of_two_tables_that_fit_one_artifact_the_longer_name_has_it(lineage):
    assert bound(lineage, "payments", "raw.payments") == [None, "model.Pay"]
    assert bound(lineage, "raw.payments", "RAW.payments") == [None, None]


@pytest.mark.parametrize("name", ["model.Pay", "model.pay", "pay", "payments", "raw.payments"])
def test_an_artifact_by_any_of_its_names(lineage, name):
    assert lineage.resolve(name) == "model.Pay"


def test_a_name_that_fits_two_or_none(lineage):
    with pytest.raises(PipewhyError, match="fits 'model.orders' and 'model.raw_orders'"):
        lineage.resolve("orders")
    with pytest.raises(PipewhyError, match="did you mean 'raw_orders'"):
        lineage.resolve("raw_order")


def test_a_removed_model_is_found_by_its_short_name(cli, folder):
    kept = {"model.shop.m_1": node("orders")}
    builds = kept | {"model.shop.m_2": node("refunds", "model.shop.m_1")}, kept
    for day, nodes in enumerate(builds, 1):
        built = {"generated_at": f"2025-01-0{day}T00:00:00Z", "invocation_id": str(day)}
        folder.write(f"{day}/manifest.json", manifest(nodes=nodes, metadata=built))
    found = cli.json("impact", "refunds", "--from", "1", "--from", "2")
    assert found == cli.json("impact", "model.shop.m_2", "--from", "1", "--from", "2")
