"""Real engines and emulators on loopback, for as long as a test or a benchmark needs them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import urlsplit

PASSWORD = "hunter2"
#: Each has an environment of its own within the tests'.
TRINO, FAKESNOW, BQEMULATOR = (Path(sys.prefix, n) for n in ("trino", "fakesnow", "bqemulator"))
#: No client may look for a real service.
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_binaries():
    found = shutil.which("initdb") or max(
        Path("/usr/lib").glob("postgresql/*/bin/initdb"), default=""
    )
    return found and Path(found).resolve().parent


def pgbouncer_binary():
    # Debian installs it where only root's PATH looks.
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def _unprivileged():
    """PostgreSQL and pgbouncer refuse to run as root."""
    return "nobody" if os.geteuid() == 0 else None


@contextmanager
def postgres(replica_of=None):
    """Gives a superuser's URL, without a database. Given such a URL, it streams from there."""
    user = _unprivileged()
    with TemporaryDirectory(prefix="pipewhy-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [postgres_binaries() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        if replica_of:
            run("pg_basebackup", "-d", replica_of, "-R", "-cfast", "-N")
        else:
            signing_in = ["-Uadmin", "-Ascram-sha-256", "--pwfile=password"]
            run("initdb", *signing_in, "-EUTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://admin:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def pgbouncer(url, users=(), **settings):
    """Gives this PostgreSQL URL with the port of a pooler, by default of transactions.

    `users` has the password of each role but the superuser. `settings` are pgbouncer's own.
    """
    server, port = urlsplit(url).port, free_port()
    settings = {
        "listen_addr": "127.0.0.1",
        "listen_port": port,
        "unix_socket_dir": "",
        "auth_type": "scram-sha-256",
        "auth_file": "users",
        "pool_mode": "transaction",
    } | settings
    with TemporaryDirectory(prefix="pipewhy-pgbouncer-") as folder:
        passwords = {"admin": PASSWORD, **dict(users)}
        Path(folder, "users").write_text("".join(f'"{n}" "{p}"\n' for n, p in passwords.items()))
        Path(folder, "config").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        if user := _unprivileged():
            shutil.chown(folder, user)
        with listening([pgbouncer_binary(), *["-u", user] * bool(user), "config"], port, folder):
            yield url.replace(f"127.0.0.1:{server}", f"127.0.0.1:{port}")


@contextmanager
def spark(small_tables=False):
    """Gives a session with local workers, and the URL of its Spark Connect server."""
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with TemporaryDirectory(prefix="pipewhy-spark-") as folder:
        settings = {
            "spark.master": "local[2]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "3g",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": (port := free_port()),
            "spark.sql.warehouse.dir": folder,
            "spark.sql.shuffle.partitions": 1 if small_tables else 8,
        }
        if small_tables:
            # Compiling a query would take longer than running it.
            settings["spark.sql.codegen.wholeStage"] = settings["spark.sql.adaptive.enabled"] = (
                "false"
            )
            settings["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        session = SparkSession.builder.config(map=settings).getOrCreate()
        try:
            yield session, f"sc://127.0.0.1:{port}"
        finally:
            session.stop()


@contextmanager
def listening(command, port, folder, **environment):
    """Gives the process, once it takes connections."""
    log = Path(folder, "log")
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | OFFLINE | environment,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            while not _is_open(port):
                assert process.poll() is None, log.read_text()[-3000:]
                time.sleep(0.2)
            yield process
        finally:
            process.kill()


def _is_open(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def trino(small_tables=False):
    """Gives its process, and its URL without a catalogue. It has `memory`, `hive` and `iceberg`."""
    from trino import dbapi, exceptions

    home, port = TRINO / "opt" / "trino-server", free_port()
    with TemporaryDirectory(prefix="pipewhy-trino-") as folder:
        catalogues = {
            "memory": "",
            "hive": f"hive.metastore=file\nhive.metastore.catalog.dir=file://{folder}/hive\n"
            "hive.security=allow-all\nhive.timestamp-precision=MICROSECONDS\n"
            "hive.parquet.time-zone=UTC",
            "iceberg": "iceberg.catalog.type=TESTING_FILE_METASTORE\n"
            f"hive.metastore.catalog.dir=file://{folder}/iceberg",
        }
        for path in ("plugin", "etc/catalog", "hive", "iceberg"):
            Path(folder, path).mkdir(parents=True)
        for name, settings in catalogues.items():
            Path(folder, "plugin", name).symlink_to(home / "plugin" / name)
            text = f"connector.name={name}\n{settings}"
            Path(folder, "etc", "catalog", f"{name}.properties").write_text(text)
        Path(folder, "config").write_text(
            f"node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n"
            f"plugin.dir={folder}/plugin\n"
        )
        # Compiling well would take longer than the queries do.
        quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"] * small_tables
        java = [TRINO / "bin" / "java", "-Xmx3g", "-XX:ReservedCodeCacheSize=512m", *quick]
        java += ["-Djdk.attach.allowAttachSelf=true", "-Dconfig=config", "-cp", f"{home}/lib/*"]
        with listening([*java, "io.trino.server.TrinoServer"], port, folder) as process:
            while True:
                assert process.poll() is None, Path(folder, "log").read_text()[-3000:]
                with suppress(exceptions.Error, exceptions.TrinoQueryError, exceptions.HttpError):
                    cursor = dbapi.connect("127.0.0.1", port, "admin").cursor()
                    cursor.execute("SELECT count(*) FROM system.runtime.queries").fetchall()
                    break
                time.sleep(1)
            yield process, f"trino://admin@127.0.0.1:{port}"


@contextmanager
def clickhouse():
    """Gives the process and the URL of the real engine, which `clickhouse_http.py` serves."""
    with TemporaryDirectory(prefix="pipewhy-clickhouse-") as folder:
        program, port = Path(__file__).with_name("clickhouse_http.py"), free_port()
        with listening([sys.executable, program, str(port), PASSWORD], port, folder) as process:
            yield process, f"clickhouse://default:{PASSWORD}@127.0.0.1:{port}"


@contextmanager
def snowflake():
    """Gives the port of an emulator."""
    with TemporaryDirectory(prefix="pipewhy-snowflake-") as folder:
        command = [FAKESNOW / "bin" / "fakesnow", "--server", "--port", str(port := free_port())]
        with listening(command, port, folder):
            yield port


@contextmanager
def bigquery():
    """Gives the endpoint of an emulator of its API."""
    with TemporaryDirectory(prefix="pipewhy-bigquery-") as folder:
        # It would download this extension into its home.
        python, spatial = (
            BQEMULATOR / "bin" / "python",
            next(BQEMULATOR.rglob("*.duckdb_extension")),
        )
        environment = {"HOME": folder, "BQEMU_ENABLE_FORMAT_EXTENSIONS": "false"}
        install = f"import duckdb; duckdb.install_extension({str(spatial)!r})"
        subprocess.run([python, "-c", install], env=os.environ | environment, check=True)
        command = [python.with_name("bqemulator"), "start", "--grpc-port=0"]
        with listening(
            [*command, f"--rest-port={(port := free_port())}"], port, folder, **environment
        ):
            yield f"http://127.0.0.1:{port}"


@contextmanager
def oauth_tokens():
    """Gives an address that grants any request a dummy token, and a list of those requests."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"access_token": "dummy", "expires_in": 3600}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()
