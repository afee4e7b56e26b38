"""The shop's models. The declared lineage is the very list of inputs that each is run with."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import polars as pl
from polars import DataFrame


class Model(NamedTuple):
    inputs: tuple[str, ...]
    build: Callable[..., DataFrame]


def _copy(table: DataFrame) -> DataFrame:
    return table


def _payments(payments: DataFrame) -> DataFrame:
    dollars = pl.col("amount_cents").cast(pl.Decimal(12, 2)) / Decimal(100)
    return payments.with_columns(amount_usd=dollars.cast(pl.Decimal(12, 2))).drop("amount_cents")


def _products(products: DataFrame) -> DataFrame:
    """An old bug that does no harm so far: prices lose their last digit."""
    dimes = (pl.col("price_cents") // 10).cast(pl.Decimal(12, 2))
    return products.with_columns(price_usd=dimes / Decimal(10)).drop("price_cents")


def _orders(orders: DataFrame) -> DataFrame:
    return orders.with_columns(ordered_on=pl.col("ordered_at").dt.date())


def _order_facts(orders: DataFrame, payments: DataFrame, items: DataFrame) -> DataFrame:
    units = items.group_by("order_id").agg(units=pl.col("quantity").sum())
    paid = payments["order_id", "method", "amount_usd"]
    return orders.join(paid, on="order_id").join(units, on="order_id")


def _customer_value(customers: DataFrame, orders: DataFrame) -> DataFrame:
    spend = orders.group_by("customer_id").agg(orders=pl.len(), spend_usd=pl.sum("amount_usd"))
    return customers.join(spend, on="customer_id", how="left")


def _daily_revenue(orders: DataFrame) -> DataFrame:
    return orders.group_by("ordered_on").agg(orders=pl.len(), revenue_usd=pl.sum("amount_usd"))


def _region_revenue(orders: DataFrame, stores: DataFrame) -> DataFrame:
    by_region = orders.join(stores, on="store_id").group_by("ordered_on", "region")
    return by_region.agg(revenue_usd=pl.sum("amount_usd"))


def _product_sales(items: DataFrame, orders: DataFrame, products: DataFrame) -> DataFrame:
    sold = items.join(orders, on="order_id").join(products, on="product_id")
    return sold.group_by("ordered_on", "category").agg(units=pl.sum("quantity"))


def _delivery_times(shipments: DataFrame, orders: DataFrame) -> DataFrame:
    by_day = shipments.join(orders, on="order_id").group_by("ordered_on")
    return by_day.agg(transit_days=pl.mean("transit_days").round(2))


def _kpis(revenue: DataFrame, delivery: DataFrame) -> DataFrame:
    return revenue.join(delivery, on="ordered_on")


#: In the order in which they run.
MODELS = {
    "staging.customers": Model(("raw.customers",), _copy),
    "staging.stores": Model(("raw.stores",), _copy),
    "staging.products": Model(("raw.products",), _products),
    "staging.order_items": Model(("raw.order_items",), _copy),
    "staging.shipments": Model(("raw.shipments",), _copy),
    "staging.orders": Model(("raw.orders",), _orders),
    "staging.payments": Model(("raw.payments",), _payments),
    "marts.orders": Model(
        ("staging.orders", "staging.payments", "staging.order_items"), _order_facts
    ),
    "marts.customer_value": Model(("staging.customers", "marts.orders"), _customer_value),
    "marts.daily_revenue": Model(("marts.orders",), _daily_revenue),
    "marts.region_revenue": Model(("marts.orders", "staging.stores"), _region_revenue),
    "marts.product_sales": Model(
        ("staging.order_items", "staging.orders", "staging.products"), _product_sales
    ),
    "marts.delivery_times": Model(("staging.shipments", "staging.orders"), _delivery_times),
    "marts.kpis": Model(("marts.daily_revenue", "marts.delivery_times"), _kpis),
    "bi.kpis": Model(("marts.kpis",), _copy),
    "bi.region_revenue": Model(("marts.region_revenue",), _copy),
}

#: Each dashboard's owner and inputs.
DASHBOARDS = {
    "revenue_dashboard": ("Finance", ("bi.kpis", "bi.region_revenue")),
    "loyalty_report": ("Marketing", ("marts.customer_value",)),
    "stock_dashboard": ("Operations", ("marts.product_sales", "marts.delivery_times")),
}


def build(raw: dict[str, DataFrame]) -> dict[str, DataFrame]:
    tables = dict(raw)
    for name, model in MODELS.items():
        tables[name] = model.build(*(tables[parent] for parent in model.inputs))
    return tables


def write_lineage(raw: list[str], edges: str, artifacts: str) -> None:
    inputs = {name: model.inputs for name, model in MODELS.items()}
    inputs |= {name: parents for name, (_, parents) in DASHBOARDS.items()}
    pairs = [(parent, name) for name, parents in inputs.items() for parent in parents]
    DataFrame(pairs, schema=["source", "target"], orient="row").write_csv(edges)
    rows = [
        *((name, "source", "Data platform") for name in raw),
        *((name, "model", "Analytics") for name in MODELS),
        *((name, "dashboard", owner) for name, (owner, _) in DASHBOARDS.items()),
    ]
    DataFrame(rows, schema=["id", "kind", "owner"], orient="row").write_csv(artifacts)
