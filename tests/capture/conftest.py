import pytest

import warehouses
from harness import requires


@pytest.fixture
def in_duckdb(tmp_path):
    requires("ibis")
    return warehouses.DuckDB(tmp_path)


@pytest.fixture
def in_postgres(tmp_path, postgres_server):
    return warehouses.Postgres(tmp_path, postgres_server)


@pytest.fixture
def in_spark(tmp_path, spark_server):
    return warehouses.Spark(tmp_path, spark_server)


# One worker runs all of Spark's tests, so that only one starts it.
@pytest.fixture(
    params=["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]
)
def warehouse(request):
    return request.getfixturevalue(f"in_{request.param}")
