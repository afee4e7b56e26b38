"""Pipelines of any size, to see whether false alarms grow with the number of tables.

Each department has ten small tables. Every source has its own level, growth, weekly season, wander
and noise, all of them drawn and none real. The pipelines and their faults are model-written.
"""

import random

from benchmarks.accuracy.pipeline import (
    Pipeline,
    Table,
    after_working_days,
    bad_edit,
    bad_values,
    every_run,
    lost_rows,
    mondays,
    monthly,
    not_loaded,
    not_rebuilt,
    repeated_rows,
    schedule,
)

DEPARTMENT_TABLES = 10

WORLD = """
create table world.days as
select department, day,
    (30 + skewed(90, department, 1))
    * (1 + uniform(department, 2) / 100) ** (day - date '2025-02-10')
    * if(isodow(day) > 5, 0.5 + 0.8 * uniform(department, 3), 1)
    * exp(sum(normal(day, department) / 40) over earlier) as level,
    exp(sum(normal(department, day) / 100) over earlier) as gauge
from range({departments}) d(department),
    (select range::date as day from range(date '2025-02-10', date '2025-04-08', interval 1 day))
window earlier as (partition by department order by day);
create table world.events as
select department, row_number() over (partition by department order by day, n) as event_id,
    later(day, 24 * uniform(seed, 1)) as happened_at, skewed(60, seed, 2) as item_id,
    pick(['web', 'app', 'phone', 'partner'], seed, 3) as channel,
    round(30 * exp(0.6 * normal(seed, 4)), 2) as amount,
    if(uniform(seed, 5) < 0.8, null, 'promotion') as note,
    later(happened_at, if(uniform(seed, 6) < department % 3 / 40, 24, 0)) as _arrived
from (
    select *, unnest(range((level + sqrt(level) * normal(day, -department - 1))::int)) as n
    from world.days
), lateral (select concat_ws(' ', department, day, n) as seed)
order by department, event_id;
create table world.readings as
select department, day, site_id,
    round(gauge * (50 + 5 * site_id) * exp(normal(day, department || ' ' || site_id) / 12), 1)
        as reading,
    later(day, 23) as _arrived
from world.days, range(1, 9) s(site_id) order by department, day, site_id;
"""


def pipeline(tables: int) -> Pipeline:
    departments = tables // DEPARTMENT_TABLES
    a, b, c, d, e, f = random.Random(tables).choices(range(departments), k=6)
    faults = [
        not_loaded(f"raw.events_{a}"),
        repeated_rows(f"raw.events_{b}"),
        bad_values("unit", f"raw.readings_{c}", reading="reading * 10"),
        lost_rows("rows lost", f"raw.items_{d}", "item_id > 40"),
        bad_edit("wrong filter", f"staging.events_{e}", "amount > 0", "amount > 20"),
        not_rebuilt(f"core.readings_{f}"),
    ]
    return Pipeline(
        f"{tables}-tables",
        WORLD.format(departments=departments),
        [table for number in range(departments) for table in _department(number)],
        schedule("2025-03-12 02:00", 24, rerun_after=14, uncaptured=19),
        faults,
    )


def _department(n: int) -> list[Table]:
    own = f"where department = {n}"
    rests = n % 3 == 1
    plan_due, plan_day = (
        (monthly, "day(day + 1) = 1") if n % 4 == 1 else (mondays, "isodow(day) = 7")
    )
    return [
        Table(
            f"raw.events_{n}",
            f"""select * exclude (department) from world.events {own}
            {"and isodow(happened_at) <= 5" if rests else ""}""",
            "happened_at",
            after_working_days if rests else every_run,
        ),
        Table(
            f"raw.items_{n}",
            f"""select item_id, pick(['basic', 'plus', 'pro'], item_id, {n}) as tier,
                5 + skewed(20, item_id, {n} || 'cost') as cost,
                later('2025-02-10', 24 * (item_id - 60) * {2 + n % 5}) as _arrived
            from range(1, 90) i(item_id)""",
            due=mondays if n % 2 else every_run,
        ),
        Table(
            f"raw.readings_{n}", f"select * exclude (department) from world.readings {own}", "day"
        ),
        Table(
            f"raw.plans_{n}",
            f"""select day as planned_on, channel,
                (1500 * exp(normal(day, channel || {n}) / 10))::int as planned, day as _arrived
            from world.days, unnest(['web', 'app', 'phone', 'partner']) c(channel)
            {own} and {plan_day}""",
            "planned_on",
            plan_due,
        ),
        Table(
            f"staging.events_{n}",
            f"""select event_id, happened_at::date as day, item_id, channel, amount
            from raw.events_{n} where amount > 0""",
            "day",
        ),
        Table(
            f"core.sales_{n}",
            f"""select e.*, i.tier, e.amount - i.cost as margin
            from staging.events_{n} e left join raw.items_{n} i using (item_id)""",
            "day",
        ),
        Table(
            f"core.readings_{n}",
            f"""select day, avg(reading) as mean_reading, count(*) as sites
            from raw.readings_{n} group by day""",
            "day",
        ),
        Table(
            f"marts.daily_{n}",
            f"""select day, count(*) as sales, sum(amount) as amount, sum(margin) as margin,
                current_timestamp as built_at
            from core.sales_{n} group by day""",
            "day",
        ),
        Table(
            f"marts.channels_{n}",
            f"""select channel, sum(amount) as amount,
                (select avg(planned) from raw.plans_{n} p where p.channel = s.channel) as planned
            from core.sales_{n} s group by channel""",
            due=mondays,
        ),
        Table(
            f"marts.overview_{n}",
            f"""select day, r.mean_reading, d.amount
            from core.readings_{n} r left join marts.daily_{n // 2} d using (day)
            where day >= current_date - 28""",
            "day",
        ),
    ]
