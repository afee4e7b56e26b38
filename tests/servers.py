"""Real PostgreSQL and Spark on loopback, for as long as a test or a benchmark needs them."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PASSWORD = "hunter2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_binaries():
    found = shutil.which("initdb") or max(
        Path("/usr/lib").glob("postgresql/*/bin/initdb"), default=""
    )
    return found and Path(found).resolve().parent


@contextmanager
def postgres():
    """Gives a superuser's URL, without a database."""
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory(prefix="pipewhy-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [postgres_binaries() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run(
            "initdb",
            "-Uadmin",
            "-Ascram-sha-256",
            "--pwfile=password",
            "-EUTF8",
            "--no-locale",
            "-N",
        )
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://admin:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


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
