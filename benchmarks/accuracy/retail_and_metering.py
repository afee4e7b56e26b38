"""Two made-up pipelines that the method was developed on."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from .pipeline import LOAD, Pipeline, Roles, Tables, loaded_at, loads, times, until


def retail(seed: int, days: int) -> Pipeline:
    """Appended orders with weekends, growth and late rows, and a reloaded list. Edges only."""
    random = np.random.default_rng(seed)
    first = date(2025, 1, 6) + timedelta(int(random.integers(0, 300)))
    size, weekend = random.choice([80, 250, 900]), random.uniform(0.5, 1.4)

    def orders(day: int, today: date) -> dict[str, object]:
        off = today.weekday() > 4
        n = random.poisson(size * (weekend if off else 1) * 1.01**day * random.lognormal(0, 0.05))
        return {
            "customer_id": random.integers(1, 500 + 12 * (day + 11), n),
            "shop_id": random.integers(1, 21, n),
            "ordered_at": times(random, today, n, 15 if off else 13, 3.5, late=0.04),
            "total": random.lognormal(3.6 + 0.15 * off, 0.7, n).round(2),
            "items": 1 + random.poisson(1.5, n),
            "status": random.choice(
                ["paid", "shipped", "returned", "test"], n, p=[0.5, 0.3, 0.08, 0.12]
            ),
            "reference": [f"REF-{number:08}" for number in random.integers(0, 10**8, n)],
            "coupon": pl.Series(np.where(random.random(n) < 0.2, "SAVE", "")).replace("", None),
        }

    def visits(day: int, today: date) -> dict[str, object]:
        n = random.poisson(2 * size * random.lognormal(0, 0.12))
        return {
            "visited_at": times(random, today, n, 19, 4),
            "seconds": random.exponential(90, n).round(1),
            "pages": 1 + random.geometric(0.3, n),
            "device": random.choice(["phone", "desktop", "tablet"], n, p=[0.6, 0.3, 0.1]),
        }

    all_orders = loads(days, first, orders).with_row_index("order_id", 1)
    all_visits = loads(days, first, visits).with_row_index("visit_id", 1)
    refits = random.integers(0, 150, 20)

    def sources(day: int) -> Tables:
        shops = pl.DataFrame(
            {
                "shop_id": range(1, 21),
                "region": ["north", "south", "east", "west"] * 5,
                "tills": 3 + (refits < day),
            }
        ).with_columns(loaded_at(first + timedelta(day), 5))
        return {"orders": until(all_orders, day), "visits": until(all_visits, day), "shops": shops}

    sale = Roles("order_id", "total", "items", "status", "ordered_at", "reference")
    return Pipeline(
        first,
        sources,
        {
            "clean_orders": "select * from orders where status <> 'test'",
            "sales": (
                "select o.*, s.region, cast(o.ordered_at as date) as sold_on from clean_orders o "
                "join shops s on o.shop_id = s.shop_id"
            ),
            "daily_sales": (
                f"select sold_on, count(*) as orders, sum(total) as revenue, max({LOAD}) as "
                f"{LOAD} from sales group by sold_on"
            ),
            "customers": (
                "select customer_id, count(*) as orders, sum(total) as spend, max(ordered_at) as "
                "last_order from sales group by customer_id"
            ),
            "regions": (
                "select region, sum(total) as revenue, avg(total) as basket from sales group by "
                "region"
            ),
            "traffic": (
                "select cast(visited_at as date) as sold_on, count(*) as visits, avg(seconds) as "
                "dwell from visits group by 1"
            ),
            "conversion": (
                "select d.*, t.visits, d.orders * 1.0 / t.visits as rate from daily_sales d join "
                "traffic t on d.sold_on = t.sold_on"
            ),
        },
        {
            "orders": sale,
            "clean_orders": sale,
            "sales": sale,
            "visits": Roles("visit_id", "seconds", "pages", "device", "visited_at"),
            "daily_sales": Roles("sold_on", "revenue", "orders"),
        },
    )


def metering(seed: int, days: int) -> Pipeline:
    """Readings that are replaced each day, a rolling window and an ephemeral model. dbt."""
    random = np.random.default_rng(seed)
    first = date(2025, 2, 3) + timedelta(int(random.integers(0, 300)))
    count = int(random.choice([40, 120]))
    meters = pl.DataFrame(
        {
            "meter_id": range(count),
            "tariff": random.choice(["flat", "night", "business"], count),
            "scale": random.lognormal(0, 0.5, count).round(3),
        }
    )
    weather = np.cumsum(random.normal(0, 0.04, days + 20))

    def readings(day: int, today: date) -> dict[str, object]:
        ids = np.repeat(np.arange(count), 6)[random.random(count * 6) > 0.02]
        n, level = len(ids), np.exp(weather[day + 10]) * (0.8 if today.weekday() > 4 else 1)
        used = meters["scale"].to_numpy()[ids] * level * random.gamma(4, 0.6, n)
        return {
            "meter_id": ids,
            "read_at": times(random, today, n, 12, 5),
            "kwh": pl.Series(np.where(random.random(n) < 0.01, np.nan, used.round(3))).fill_nan(
                None
            ),
            "volts": random.normal(230, 3, n).round(1),
            "quality": random.choice(["actual", "estimated", "rejected"], n, p=[0.8, 0.1, 0.1]),
            "firmware": random.choice(["fw-2.10.4", "fw-3.0.1-beta"], n),
            "month": [today.month] * n,
        }

    every = loads(days, first, readings).with_row_index("reading_id", 1000)

    def sources(day: int) -> Tables:
        stamp = loaded_at(first + timedelta(day), int(day * 7 % 50))
        return {
            "readings": every.filter(pl.col(LOAD) == day).with_columns(stamp),
            "recent": until(every, day).filter(pl.col(LOAD) > day - 7).drop("month", "firmware"),
            "meters": meters,
        }

    reading = Roles("reading_id", "kwh", "volts", "quality", "read_at", "firmware")
    return Pipeline(
        first,
        sources,
        {
            "valid": "select * from readings where quality <> 'rejected'",
            "priced": (
                "select v.*, m.tariff, v.kwh * 0.31 as cost, cast('{today}' as date) as "
                "billed_on from valid v join meters m on v.meter_id = m.meter_id"
            ),
            "by_meter": (
                "select meter_id, sum(kwh) as kwh, sum(cost) as cost, count(*) as readings from "
                "priced group by meter_id"
            ),
            "by_tariff": (
                "select tariff, sum(cost) as cost, avg(volts) as volts from priced group by tariff"
            ),
            "weekly": "select meter_id, avg(kwh) as usual_kwh from recent group by meter_id",
            "alerts": (
                "select b.meter_id, b.kwh, w.usual_kwh from by_meter b join weekly w on "
                "b.meter_id = w.meter_id where b.kwh > 7 * w.usual_kwh"
            ),
        },
        {
            "readings": reading,
            "valid": reading,
            "priced": Roles("reading_id", "cost", "volts", "tariff", "read_at", "firmware"),
            "recent": Roles("reading_id", "kwh", "volts", "quality", "read_at"),
        },
        dbt=True,
        materialized={"valid": "ephemeral"},
    )
