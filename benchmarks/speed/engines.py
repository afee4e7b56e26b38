"""Captures inside PostgreSQL and Spark, beside one plain aggregate scan of the same table.

The CPU time and the memory are the client's. The server shares the machine.
"""

import socket
import threading
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmarks.speed.measure import PIPEWHY, Race, command, script
from benchmarks.speed.tables import rows_captured
from tests import servers

SIZES = (1_000_000, 10_000_000)
_ORDERS = """SELECT id AS order_id, DATE '2020-01-01' + CAST(id / {rows_a_day} AS INT)
    AS ordered_on, CAST(id * 7919 % 100000 AS {double}) / 100 AS amount,
    CASE id % 3 WHEN 0 THEN 'paid' WHEN 1 THEN 'sent' END AS status FROM {ids}"""
_SCAN = """SELECT count(*), sum(order_id), min(ordered_on), max(ordered_on), sum(amount),
    count(status), max(status) FROM orders"""


@contextmanager
def counting_relay(url):
    """Gives a URL that leads to the same server, and a list of the bytes that came back."""
    port, received = urlsplit(url).port, [0]

    def relay(source, sink, counts):
        with suppress(OSError):
            while data := source.recv(65_536):
                received[0] += counts * len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield url.replace(f":{port}", f":{listener.getsockname()[1]}"), received


def in_postgres(url, *statements):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursors = [connection.execute(sql) for sql in statements]
        print(cursors[-1].description and cursors[-1].fetchone()[0])


def in_spark(url, *statements):
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(connection=url)
    results = [session.sql(sql).collect() for sql in statements]
    print(results[-1] and results[-1][0][0])


def _races(engine, url, run, create, scale):
    for size in SIZES:
        script(run, url, "DROP TABLE IF EXISTS orders", *create(int(size * scale)))(1)
        with counting_relay(url) as (relayed, received), TemporaryDirectory() as workspace:
            arguments = ("capture", relayed, "--json", "--workspace", workspace)
            own = command(PIPEWHY, *arguments, answer=rows_captured)(1)
        contenders = {
            f"pipewhy, {received[0] / 1000:,.0f} KB received": lambda runs, own=own: own,
            "a plain aggregate scan": script(run, url, _SCAN, answer=int),
        }
        yield Race(f"Capture in {engine}, {size // 10**6}M rows", contenders, (None,), "wall")


def postgres(data, scale):
    def create(rows):
        ids = f"generate_series(1::bigint, {rows}) AS id"
        orders = _ORDERS.format(rows_a_day=rows // 1000, double="FLOAT8", ids=ids)
        return f"CREATE TABLE orders AS {orders}", "VACUUM ANALYZE orders"

    with servers.postgres() as url:
        yield from _races("PostgreSQL", f"{url}/postgres", in_postgres, create, scale)


def spark(data, scale):
    def create(rows):
        orders = _ORDERS.format(rows_a_day=rows // 1000, double="DOUBLE", ids=f"range({rows})")
        return (f"CREATE TABLE orders USING parquet AS {orders}",)

    with servers.spark() as (_, url):
        yield from _races("Spark", url, in_spark, create, scale)


# Spark comes last, since starting it makes this process larger.
RACES = (postgres, spark)
