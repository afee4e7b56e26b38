import pytest

from pipewhy.metrics.column_roles import aggregate_for


@pytest.mark.parametrize(
    ("aggregate", "names"),
    [
        ("sum", "revenue registrations corporate_revenue shares_sold meaningful_visits magnitude"),
        ("mean", "avg_minutes churn_rate ChurnRate share rides_per_day unit_price mean_wait"),
        (None, "order_id orderId zip_code year start_hour weekday sales_rank lat start_longitude"),
    ],
)
def test_a_name_tells_what_adds_up(aggregate, names):
    assert {name: aggregate_for(name) for name in names.split()} == dict.fromkeys(
        names.split(), aggregate
    )
