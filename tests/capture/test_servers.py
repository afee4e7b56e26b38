"""What only a server can do to a capture: deny it, change under it, and go away."""

import gc
import signal
import subprocess
import sys
import time

import polars as pl
import pytest

import buckets
import servers
from harness import dbt_project, manifest, node, requires
from pipewhy.capture import capture
from pipewhy.workspace import Workspace

ONE = pl.DataFrame({"n": [1]})
in_one_worker = pytest.mark.xdist_group("spark")


def meanwhile(act):
    """Acts once the capture has begun, and before its first table is read."""
    return {"jobs": 1, "progress": lambda done, total, name: done or act()}


def test_every_table_comes_from_one_snapshot(in_postgres):
    for name in ("a", "emptied", "gone", "rebuilt"):
        in_postgres.load(f"s.{name}", ONE)
    in_postgres.run("CREATE VIEW s.over AS SELECT * FROM s.emptied")
    sql = """INSERT INTO s.a VALUES (2); TRUNCATE s.emptied; DROP TABLE s.gone, s.rebuilt;
             CREATE TABLE s.rebuilt AS SELECT 1 AS n; CREATE INDEX ON s.a (n)"""
    seen = in_postgres.captured(**meanwhile(lambda: in_postgres.run(sql)))
    assert seen["s.a"]["rows"] == 1 and "does not exist" in seen["s.gone"]["reason"]
    for name in ("emptied", "over", "rebuilt"):
        assert "after the capture began" in seen[f"s.{name}"]["reason"]


def test_jobs_share_the_snapshot_and_are_bounded(in_postgres):
    in_postgres.load("s.z", ONE)
    in_postgres.run(
        """CREATE VIEW s.a AS SELECT 1 AS n FROM pg_sleep(1);
           CREATE VIEW s.b AS SELECT * FROM s.a; CREATE VIEW s.c AS SELECT * FROM s.a"""
    )
    connections = []

    def write(done, total, name):
        if name == "s.b":
            query = f"""SELECT count(*), count(DISTINCT backend_xmin::text) FROM pg_stat_activity
                        WHERE application_name = 'pipewhy' AND datname = '{in_postgres.database}'"""
            connections.extend(in_postgres.run(query))
            in_postgres.run("INSERT INTO s.z VALUES (2)")

    assert in_postgres.captured(jobs=2, progress=write)["s.z"]["rows"] == 1
    assert connections == [(2, 1)]


def test_it_cannot_write_and_a_denied_or_filtered_table_fails_alone(in_postgres):
    for name in ("open", "denied", "filtered"):
        in_postgres.load(f"s.{name}", ONE)
    role = f"r{in_postgres.database}"
    in_postgres.run(
        f"""CREATE ROLE {role} LOGIN PASSWORD 'p@/ss' CONNECTION LIMIT 1;
            CREATE SEQUENCE s.counter; CREATE VIEW s.writes AS SELECT nextval('s.counter');
            GRANT USAGE ON SCHEMA s TO {role}; GRANT ALL ON s.counter TO {role};
            GRANT SELECT ON s.open, s.filtered, s.writes TO {role};
            ALTER TABLE s.filtered ENABLE ROW LEVEL SECURITY"""
    )
    in_postgres.source = in_postgres.url.replace(f"admin:{servers.PASSWORD}", f"{role}:p%40%2Fss")
    reasons = {name: row["reason"] for name, row in in_postgres.captured().items()}
    assert reasons["s.open"] is None and "permission denied" in reasons["s.denied"]
    assert "read-only" in reasons["s.writes"] and "row-level security" in reasons["s.filtered"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_lost_connection_keeps_what_was_read(in_postgres, jobs):
    for name in "acd":
        in_postgres.load(f"s.{name}", ONE)
    in_postgres.run("CREATE VIEW s.b AS SELECT pg_terminate_backend(pg_backend_pid())")
    seen = in_postgres.captured(jobs=jobs)
    assert seen["s.a"]["status"] == "read"
    assert seen["s.b"]["reason"].startswith(
        "the connection was lost (terminating connection due to"
    )
    assert seen["s.d"]["status"] == ("failed" if jobs == 1 else "read")


def test_a_servers_settings_change_no_fingerprint_and_partitions_are_one_table(in_postgres):
    in_postgres.run(
        """CREATE TABLE t (at timestamptz, span interval, x float8, j json, ip inet, r int4range,
                           big numeric, m money, ch char(3)) PARTITION BY RANGE (x);
           CREATE TABLE part PARTITION OF t DEFAULT;
           INSERT INTO t VALUES ('2025-01-02 03:00Z', '1 day', 0.1::float8 + 0.2, '{"a": 1.50}',
                                 '10.0.0.1', '[1,2)', 1e400, 5, 'a'),
                                ('infinity', NULL, 5e-324, 'null', NULL, NULL, 'NaN', NULL, NULL)"""
    )
    first = in_postgres.captured()
    settings = "TimeZone='Asia/Tokyo' DateStyle=German IntervalStyle=iso_8601 extra_float_digits=-3"
    for setting in settings.split():
        in_postgres.run(f"ALTER DATABASE {in_postgres.database} SET {setting}")
    assert [(name, row["reason"]) for name, row in first.items()] == [("public.t", None)]
    assert in_postgres.captured()["public.t"]["fingerprint"] == first["public.t"]["fingerprint"]


def test_lineage_narrows_and_a_table_that_joins_it_did_not_appear(cli, folder, in_postgres):
    for name in ("public.orders", "public.Orders", "public.later", "other.theirs"):
        in_postgres.load(name, ONE)
    folder.write("edges.csv", "source,target\ndb.public.orders,report\n")
    first = cli.json("capture", in_postgres.url, "--lineage", "edges.csv", "--retain", "*")
    assert [each["table"] for each in first["tables"] if each["bound"]] == ["public.orders"]
    assert first["read"] == 2 and "No rows leave an engine" in first["warnings"][0]
    folder.write("edges.csv", "source,target\ndb.public.orders,later\n")
    cli.json("capture", in_postgres.url, "--lineage", "edges.csv")
    answer = cli.json("diff")
    assert not answer["candidates"] and [each["id"] for each in answer["uncertain"]] == ["later"]
    stored = b"".join(path.read_bytes() for path in folder.path.glob(".pipewhy/**/*.*"))
    assert servers.PASSWORD.encode() not in stored


@pytest.mark.parametrize(
    "secret", ["wrongsecret", "wrong@secret", "wrong/secret", "12/wrong?secret", "wrong%secret"]
)
def test_no_error_shows_a_password(cli, in_postgres, secret):
    code, message = cli.error("capture", in_postgres.url.replace(servers.PASSWORD, secret))
    assert code in ("cannot_connect", "invalid_url")
    assert "wrong" not in message and "secret" not in message


def test_a_url_in_the_wrong_place_keeps_its_password(cli):
    assert "hunter2" not in cli.error("capture", ".", "--lineage", "postgresql://a:hunter2@db/x")[1]


def test_a_bad_value_is_not_quoted(in_postgres):
    in_postgres.load("s.t", pl.DataFrame({"mail": ["someone@example.com"]}))
    in_postgres.run("CREATE VIEW s.v AS SELECT mail::int FROM s.t")
    assert in_postgres.captured()["s.v"]["reason"].endswith("InvalidTextRepresentation")


def test_ctrl_c_ends_the_running_query(folder, in_postgres):
    in_postgres.run("CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(600)")
    sleeping = f"""SELECT 1 FROM pg_stat_activity
                   WHERE wait_event = 'PgSleep' AND datname = '{in_postgres.database}'"""
    script = """import signal, sys; from pipewhy_tui.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"""
    with subprocess.Popen([sys.executable, "-c", script, "capture", in_postgres.url]) as child:
        while child.poll() is None and not in_postgres.run(sleeping):
            time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert child.wait(120) == 130
    assert not in_postgres.run(sleeping)


def test_a_dbt_project_connects_by_its_profile(cli, folder, in_postgres, monkeypatch):
    in_postgres.load("main.a", ONE)
    port = in_postgres.url.split(":")[-1].split("/")[0]
    folder.write("dbt_project.yml", "name: shop\nprofile: shop")
    folder.write("target/manifest.json", manifest(nodes={"a": node("a")}))
    folder.write(
        "profiles.yml",
        f"""shop:
  target: prod
  outputs:
    prod: {{type: postgres, host: 127.0.0.1, user: admin, dbname: {in_postgres.database},
           port: "{{{{ env_var('PORT', '{port}') | as_number }}}}",
           pass: "{{{{ env_var('DBT_ENV_SECRET_PASSWORD') }}}}"}}""",
    )
    assert "DBT_ENV_SECRET_PASSWORD" in cli.error("capture")[1]
    monkeypatch.setenv("DBT_ENV_SECRET_PASSWORD", servers.PASSWORD)
    assert cli.json("capture")["read"] == 1


def test_ibis_tables_leave_their_connection_as_it_was(folder, in_postgres):
    import ibis

    in_postgres.load("public.t", pl.DataFrame({"n": [1, 2]}))
    connection = ibis.connect(in_postgres.url)
    table = connection.table("t")
    tables = {"all": table, "some": table.filter(table.n > 1), "here": ibis.memtable(ONE)}
    assert capture(Workspace("w"), tables).tables["rows"].to_list() == [2, 1, 1]
    assert capture(Workspace("w"), connection).read == 1
    connection.raw_sql("INSERT INTO t VALUES (3)")
    connection.disconnect()


@in_one_worker
def test_an_existing_spark_session_whatever_its_settings(folder, in_spark):
    import ibis

    session = in_spark.session
    in_spark.run("CREATE SCHEMA s")
    in_spark.run(
        """CREATE VIEW s.t AS SELECT TIMESTAMP'2025-01-02 03:00:00Z' AS at, 0.00000001 AS d,
           TIMESTAMP_NTZ'2025-03-09 02:30:00' AS local, parse_json('{"a": 1}') AS v,
           'a' COLLATE UTF8_LCASE AS s"""
    )
    in_spark.run("CREATE VIEW s.gone AS SELECT 1 AS n")
    first = in_spark.captured(**meanwhile(lambda: in_spark.run("DROP VIEW s.gone")))
    assert first["s.t"]["reason"] is None and "cannot be found" in first["s.gone"]["reason"]
    session.conf.set("spark.sql.session.timeZone", "America/New_York")
    session.conf.set("spark.sql.ansi.enabled", "false")
    second = capture(Workspace("w"), session).tables
    third = capture(Workspace("w"), {"t": ibis.pyspark.connect(session).sql("SELECT d FROM s.t")})
    session.conf.unset("spark.sql.ansi.enabled")
    assert second["fingerprint"].to_list() == [first["s.t"]["fingerprint"]] and third.read == 1


@in_one_worker
@pytest.mark.parametrize("engine", ["spark", "databricks"])
def test_a_schema_that_cannot_be_listed_is_unknown_alone(request, cli, monkeypatch, engine):
    warehouse = request.getfixturevalue(f"in_{engine}")
    session, sql = warehouse.session, warehouse.session.sql
    source = session if engine == "spark" else warehouse.source
    for name in ("closed.t", "open.t"):
        warehouse.create_view(name, "SELECT 1 AS n")
    capture(Workspace(".pipewhy"), source)

    def refusing(query):
        """Spark alone has no privileges, so it refuses a schema that is dropped just before."""
        if query.startswith("SHOW TABLES") and "closed" in query:
            sql("DROP SCHEMA closed CASCADE")
        return sql(query)

    monkeypatch.setattr(session, "sql", refusing)
    captured = capture(Workspace(".pipewhy"), source)
    assert captured.tables["table", "status"].rows() == [("open.t", "read")]
    (warning,) = captured.warnings
    assert "closed cannot be listed" in warning and "SCHEMA_NOT_FOUND" in warning
    answer = cli.json("diff")
    assert not answer["candidates"] and [each["id"] for each in answer["uncertain"]] == ["closed.t"]


@in_one_worker
def test_a_spark_server_that_is_gone_is_said_without_its_token(cli, spark_server):
    code, message = cli.error("capture", f"sc://127.0.0.1:{servers.free_port()}/;token=hunter2")
    assert code == "cannot_connect" and "hunter2" not in message


@in_one_worker
def test_garbage_collection_does_not_close_a_spark_session_again(cli, spark_server, monkeypatch):
    """Closing stops a pool that all sessions share, under a lock that another may hold."""
    from pyspark.sql.connect.client import SparkConnectClient

    closed, close = [], SparkConnectClient.close
    monkeypatch.setattr(SparkConnectClient, "close", lambda own: close(own) or closed.append(own))
    cli.error("capture", f"sc://127.0.0.1:{servers.free_port()}")
    gc.collect()
    assert closed and len(closed) == len(set(closed))


@pytest.mark.parametrize("tags", ["nightly,finance", ["nightly", "finance"]])
def test_trino_gets_the_profiles_client_tags(cli, folder, tags):
    requires("trino")
    sent = []

    def refuse(request):
        sent.append(request.headers["X-Trino-Client-Tags"])
        request.answer(400, b"")

    with buckets.serving(refuse) as port:
        output = {"type": "trino", "host": "127.0.0.1", "port": port, "user": "u", "database": "d"}
        dbt_project(folder, output | {"schema": "s", "client_tags": tags}, ("d", "s", "t"))
        assert cli.run("capture") == 2
    assert set(sent) == {"pipewhy,nightly,finance"}
