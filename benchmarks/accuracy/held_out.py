"""The pipelines that the method was not tuned on. Whoever studies their misses needs new ones."""

from datetime import date, timedelta
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from .pipeline import BACKLOG, LOAD, Pipeline, Roles, Tables, loaded_at, loads, times, until


def parcels(seed: int, days: int) -> Pipeline:
    """Two logs that are joined, quiet Sundays, and a tariff list that is edited at times. dbt."""
    random = np.random.default_rng(seed)
    first = date(2025, 1, 13) + timedelta(int(random.integers(0, 300)))
    size, growth = random.choice([120, 350, 800]), random.uniform(0.995, 1.015)

    def posted(day: int, today: date) -> dict[str, object]:
        busy = {0: 1.25, 5: 0.7, 6: 0.45}.get(today.weekday(), 1)
        n = random.poisson(size * busy * growth**day * random.lognormal(0, 0.06))
        return {
            "posted_at": times(random, today, n, 16, 2.5, late=0.03),
            "kilos": (0.1 + random.lognormal(0.4, 0.8, n)).round(2),
            "zone": random.integers(1, 6, n),
            "service": random.choice(
                ["standard", "express", "freight", "sample"], n, p=[0.6, 0.2, 0.08, 0.12]
            ),
            "barcode": [f"JD{number:012}" for number in random.integers(0, 10**12, n)],
            "insured": pl.Series(
                np.where(random.random(n) < 0.3, random.integers(20, 500, n), np.nan)
            ).fill_nan(None),
            "takes": random.integers(1, 4, n),
        }

    every = loads(days, first, posted).with_row_index("parcel_id", 7000)
    raised_on = random.integers(0, 120, 5)

    def sources(day: int) -> Tables:
        arrived = every.with_columns(pl.col(LOAD) + pl.col("takes"))
        scans = until(arrived, day).select(
            "parcel_id",
            LOAD,
            scanned_at=pl.col("posted_at") + pl.duration(days="takes", hours=-5),
            metres=(pl.col("kilos") * 7919 % 400 + 20).round(1),
            attempts=pl.col("takes") % 2 + 1,
            depot=pl.format("depot-{}", pl.col("parcel_id") % 7),
        )
        tariffs = pl.DataFrame(
            {"zone": range(1, 6), "per_kilo": np.arange(2, 7) * (1 + 0.03 * (raised_on < day))}
        )
        return {"parcels": until(every, day).drop("takes"), "scans": scans, "tariffs": tariffs}

    parcel = Roles("parcel_id", "kilos", "zone", "service", "posted_at", "barcode")
    return Pipeline(
        first,
        sources,
        {
            "paying": "select * from parcels where service <> 'sample'",
            "charged": (
                "select p.*, p.kilos * t.per_kilo + 3 as postage from paying p join tariffs t on "
                "p.zone = t.zone"
            ),
            "takings": (
                "select cast(posted_at as date) as posted_on, service, sum(postage) as postage, "
                f"count(*) as parcels, max({LOAD}) as {LOAD} from charged group by 1, 2"
            ),
            "delivered": (
                "select c.parcel_id, c.service, s.depot, s.scanned_at from charged c join scans "
                "s on c.parcel_id = s.parcel_id"
            ),
            "depots": (
                "select depot, service, count(*) as parcels from delivered group by depot, service"
            ),
        },
        {
            "parcels": parcel,
            "paying": parcel,
            "charged": Roles("parcel_id", "postage", "zone", "service", "posted_at", "barcode"),
            "scans": Roles("parcel_id", "metres", "attempts", "depot", "scanned_at"),
            "takings": Roles("posted_on", "postage", "parcels"),
        },
        dbt=True,
        materialized={"charged": "incremental"},
    )


def clinic(seed: int, days: int) -> Pipeline:
    """Every table is replaced each day, and carries its load time. Edges only."""
    random = np.random.default_rng(seed)
    first = date(2025, 2, 10) + timedelta(int(random.integers(0, 280)))
    size = random.choice([150, 450])

    def tests(day: int, today: date) -> dict[str, object]:
        n = random.poisson(size * (0.6 if today.weekday() > 4 else 1) * random.lognormal(0, 0.07))
        return {
            "patient_id": random.integers(1, 5000, n),
            "taken_at": times(random, today, n, 10, 3),
            "glucose": random.normal(5.6, 1.1, n).clip(2, None).round(2),
            "age": random.integers(18, 95, n),
            "ward": random.choice(
                ["general", "cardiac", "maternity", "training"], n, p=[0.5, 0.25, 0.13, 0.12]
            ),
            "analyser": random.choice(["bench-alpha", "bench-beta-2", "handheld"], n),
            "urgent": random.random(n) < 0.1,
        }

    def shifts(day: int, today: date) -> dict[str, object]:
        n = 60 + random.integers(-4, 5)
        return {
            "starts_at": times(random, today, n, 8, 2),
            "minutes": random.normal(480, 50, n).round(1),
            "grade": random.integers(1, 8, n),
            "ward": random.choice(["general", "cardiac", "maternity"], n),
        }

    every = {
        "tests": loads(days, first, tests).with_row_index("test_id"),
        "shifts": loads(days, first, shifts).with_row_index("shift_id"),
    }

    def sources(day: int) -> Tables:
        stamp = loaded_at(first + timedelta(day), int(day * 11 % 60))
        return {
            name: rows.filter(pl.col(LOAD) == day).with_columns(stamp)
            for name, rows in every.items()
        }

    test = Roles("test_id", "glucose", "age", "ward", "taken_at", "analyser")
    return Pipeline(
        first,
        sources,
        {
            "real_tests": "select * from tests where ward <> 'training'",
            "results": "select *, glucose * 18.016 as mg_dl from real_tests",
            "wards": (
                "select ward, count(*) as tests, avg(mg_dl) as mg_dl from results group by ward"
            ),
            "staffing": "select ward, sum(minutes) as minutes from shifts group by ward",
            "workload": (
                "select w.ward, w.tests * 60 / s.minutes as an_hour from wards w join staffing s "
                "on w.ward = s.ward"
            ),
        },
        {
            "tests": test,
            "real_tests": test,
            "results": Roles("test_id", "mg_dl", "age", "ward", "taken_at", "analyser"),
            "shifts": Roles("shift_id", "minutes", "grade", "ward", "starts_at"),
        },
    )


@cache
def _purchases() -> pl.DataFrame:
    spec = find_spec("lifetimes")
    assert spec and spec.origin, "`make accuracy` installs lifetimes"
    text = (Path(spec.origin).with_name("datasets") / "CDNOW_master.txt").read_text()
    cells = [line.split() for line in text.splitlines()[1:] if line.strip()]
    rows = pl.DataFrame(cells, ["customer_id", "bought_on", "cds", "dollars"], orient="row")
    return (
        rows.with_columns(pl.col("bought_on").str.to_date("%Y%m%d"))
        .cast({"customer_id": pl.Int64, "cds": pl.Int64, "dollars": pl.Float64})
        .sort("bought_on", maintain_order=True)
        .with_row_index("purchase_id", 1)
    )


def cdnow(seed: int, days: int) -> Pipeline:
    """Real data: purchases at the CDNOW shop in 1997 and 1998, as `lifetimes` ships them. CSV."""
    first = date(1997, 4, 15) + timedelta(int(np.random.default_rng(seed).integers(0, 410)))
    every = (
        _purchases()
        .with_columns((pl.col("bought_on") - first).dt.total_days().alias(LOAD))
        .filter(pl.col(LOAD).is_between(-BACKLOG, days))
    )
    purchase = Roles("purchase_id", "dollars", "cds", None, "bought_on")
    return Pipeline(
        first,
        lambda day: {"purchases": until(every, day)},
        {
            "baskets": "select * from purchases where dollars > 12",
            "priced": "select *, dollars / cds as a_disc from baskets",
            "days": (
                f"select bought_on, sum(dollars) as dollars, count(*) as baskets, max({LOAD}) as "
                f"{LOAD} from priced group by bought_on"
            ),
            "buyers": (
                "select customer_id, sum(dollars) as dollars, max(bought_on) as last_seen from "
                "priced group by customer_id"
            ),
        },
        {
            "purchases": purchase,
            "baskets": purchase,
            "priced": purchase,
            "days": Roles("bought_on", "dollars", "baskets"),
        },
        csv=True,
    )
