"""Two more made-up pipelines that the method was developed on."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from .pipeline import LOAD, Pipeline, Roles, Tables, loaded_at, loads, times, until


def billing(seed: int, days: int) -> Pipeline:
    """Accounts that are edited in place, and invoices whose recent rows are revised. dbt."""
    random = np.random.default_rng(seed)
    first = date(2025, 3, 3) + timedelta(int(random.integers(0, 250)))
    size = random.choice([60, 200, 600])

    def accounts(day: int, today: date) -> dict[str, object]:
        n = 400 if day == -10 else 1 + random.poisson(size / 6)
        return {
            "opened_at": times(random, today, n, 11, 3),
            "seats": 1 + random.negative_binomial(2, 0.2, n),
            "country": random.choice(
                ["US", "DE", "GB", "FR", "BR"], n, p=[0.5, 0.2, 0.15, 0.1, 0.05]
            ),
            "email": [f"user{number}@example.com" for number in random.integers(0, 10**9, n)],
            "upgrades_on": day + random.integers(1, 200, n),
        }

    def invoices(day: int, today: date) -> dict[str, object]:
        n = 5 + random.poisson(
            size * (0.35 if today.weekday() > 4 else 1) * random.lognormal(0, 0.08)
        )
        cents = random.choice(
            [900, 2900, 9900, 49900], n, p=[0.4, 0.35, 0.2, 0.05]
        ) * random.integers(1, 4, n)
        return {
            "account_id": random.integers(1, 401, n),
            "issued_at": times(random, today, n, 9, 2.5, late=0.02),
            "cents": cents + random.integers(0, 99, n),
            "tax_rate": random.choice([0.0, 0.07, 0.19], n),
            "channel": random.choice(
                ["card", "bank", "wallet", "trial"], n, p=[0.55, 0.2, 0.1, 0.15]
            ),
            "number": [f"INV/{today:%Y}/{number:07}" for number in random.integers(0, 10**7, n)],
            "paid_after": random.integers(0, 3, n),
        }

    all_accounts = loads(days, first, accounts).with_row_index("account_id", 1)
    all_invoices = loads(days, first, invoices).with_row_index("invoice_id", 50_000)

    def sources(day: int) -> Tables:
        plan = pl.when(pl.col("upgrades_on") <= day).then(pl.lit("pro")).otherwise(pl.lit("basic"))
        paid = pl.col(LOAD) + pl.col("paid_after") <= day
        return {
            "accounts": until(all_accounts, day).with_columns(plan=plan).drop("upgrades_on"),
            "invoices": until(all_invoices, day)
            .with_columns(loaded_at(first + timedelta(day), 10), is_paid=paid)
            .drop("paid_after"),
        }

    invoice = Roles("invoice_id", "cents", "tax_rate", "channel", "issued_at", "number")
    return Pipeline(
        first,
        sources,
        {
            "stg_accounts": "select * from accounts",
            "billable": "select * from invoices where channel <> 'trial'",
            "charges": (
                "select b.*, b.cents / 100.0 * (1 + b.tax_rate) as gross, a.country, a.plan, "
                "cast(b.issued_at as date) as issued_on from billable b join stg_accounts a on "
                "b.account_id = a.account_id"
            ),
            "country_days": (
                "select issued_on, country, sum(gross) as gross, count(*) as invoices, "
                f"max({LOAD}) as {LOAD} from charges group by issued_on, country"
            ),
            "account_value": (
                "select account_id, sum(gross) as lifetime, count(*) as invoices from charges "
                "group by account_id"
            ),
            "plans": (
                "select plan, count(*) as accounts, sum(seats) as seats from stg_accounts group "
                "by plan"
            ),
            "today": (
                "select country, gross, invoices from country_days where issued_on = "
                "cast('{today}' as date)"
            ),
        },
        {
            "invoices": invoice,
            "billable": invoice,
            "charges": Roles("invoice_id", "gross", "tax_rate", "country", "issued_at", "number"),
            "accounts": Roles("account_id", "seats", None, "country", "opened_at", "email"),
            "country_days": Roles("issued_on", "gross", "invoices"),
        },
        dbt=True,
        materialized={"billable": "ephemeral", "charges": "incremental"},
    )


def advertising(seed: int, days: int) -> Pipeline:
    """CSV files: a click log without a serial number, and a daily stock list. Edges only."""
    random = np.random.default_rng(seed)
    first = date(2025, 4, 7) + timedelta(int(random.integers(0, 200)))
    size = random.choice([150, 500])
    mood = np.cumsum(random.normal(0, 0.03, days + 20))
    prices = random.lognormal(3, 0.8, 300).round(2)

    def clicks(day: int, today: date) -> dict[str, object]:
        n = random.poisson(size * np.exp(mood[day + 10]) * (1.3 if today.weekday() == 6 else 1))
        return {
            "token": [f"{number:015x}z" for number in random.integers(0, 2**60, n)],
            "clicked_at": times(random, today, n, 20, 4.5, late=0.01),
            "bid": (random.gamma(2, 0.35, n) * np.exp(mood[day + 10] / 2) + 0.01).round(4),
            "position": random.integers(1, 9, n),
            "network": random.choice(
                ["search", "social", "video", "bot"], n, p=[0.45, 0.3, 0.1, 0.15]
            ),
            "sku": random.integers(0, 300, n),
            "landing": random.choice(["/shop/spring-sale", "/shop/all", "/help/delivery"], n),
        }

    def stock(day: int, today: date) -> dict[str, object]:
        listed = np.flatnonzero(random.random(300) > 0.05)
        return {
            "sku": listed,
            "counted_on": [today] * len(listed),
            "price": prices[listed] * np.where(random.random(len(listed)) < 0.1, 0.8, 1),
            "units": random.poisson(40, len(listed)),
            "depot": random.choice(["Leeds", "Lyon", "Graz"], len(listed)),
        }

    all_clicks, all_stock = loads(days, first, clicks), loads(days, first, stock)
    click = Roles("token", "bid", "position", "network", "clicked_at", "landing")
    return Pipeline(
        first,
        lambda day: {
            "clicks": until(all_clicks, day),
            "stock": all_stock.filter(pl.col(LOAD) == day),
        },
        {
            "human": "select * from clicks where network <> 'bot'",
            "spend": (
                "select cast(clicked_at as date) as spent_on, network, sum(bid) as spend, "
                f"count(*) as clicks, max({LOAD}) as {LOAD} from human group by 1, 2"
            ),
            "by_sku": "select sku, sum(bid) as spend, count(*) as clicks from human group by sku",
            "worth": "select *, price * units as worth from stock",
            "depots": "select depot, sum(worth) as worth from worth group by depot",
            "promoted": (
                "select w.sku, w.worth, b.spend from worth w join by_sku b on w.sku = b.sku"
            ),
        },
        {
            "clicks": click,
            "human": click,
            "spend": Roles("spent_on", "spend", "clicks"),
            "stock": Roles("sku", "price", "units", "depot"),
            "worth": Roles("sku", "worth", "units", "depot"),
        },
        csv=True,
    )
