import copy
import json
import shutil
import time
from contextlib import chdir
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import buckets
from harness import Folder
from pipewhy.alerts import delivery
from pipewhy.capture import capture
from pipewhy.workspace import Workspace, find_workspace

SECRET = "T0/B0/s3cr3t"


class Receiver:
    """`answers` are given in turn, each a status with its body and headers, and then 200."""

    def __init__(self):
        self.answers, self.requests, self.accepted, self.url = [], [], [], None
        self.before_answering = lambda: None

    def respond(self, request):
        self.requests.append((request.command, time.monotonic()))
        self.before_answering()
        status, *rest = self.answers.pop(0) if self.answers else (200, b"ok")
        if status == 200:
            assert request.headers["Content-Type"] == "application/json"
            self.accepted.append((request.path.rpartition("/")[2], json.loads(request.body)))
        request.answer(status, *rest)

    @property
    def texts(self):
        return [body["text"] for _, body in self.accepted]


@pytest.fixture
def hook(monkeypatch):
    receiver = Receiver()
    monkeypatch.setattr(delivery, "_PACE_SECONDS", 0)
    with buckets.serving(lambda request: receiver.respond(request)) as port:
        receiver.url = f"http://127.0.0.1:{port}/{SECRET}"
        monkeypatch.setenv("PIPEWHY_WEBHOOK_URL", f"{receiver.url}/main")
        yield receiver


class Pipeline:
    """Payments, a table of their daily sums and a dashboard, beside unrelated visits.

    Its nights lie in the future, so that no capture is old.
    """

    def __init__(self, folder):
        self.night, self._random = 0, np.random.default_rng(1)
        self.first = datetime.now(UTC).replace(hour=3, minute=0, second=0, microsecond=0)
        self.days = {name: [self._day(n) for n in range(-30, 0)] for name in ("payments", "visits")}
        edges = "source,target\npayments,revenue\nrevenue,board\nvisits,funnel\n"
        artifacts = (
            "id,kind,owner\npayments,table,Payments\nrevenue,table,\nboard,dashboard,Finance\n"
            "visits,table,Web\nfunnel,dashboard,Growth\n"
        )
        folder.write("lineage/edges.csv", edges)
        folder.write("lineage/artifacts.csv", artifacts)

    def _day(self, number):
        rows = self._random.integers(290, 310)
        return pl.DataFrame(
            {
                "id": np.arange(rows) + 1000 * (number + 30),
                "day": (self.first + timedelta(number - 1)).date(),
                "method": self._random.choice(["card", "cash"], rows),
                "amount": self._random.normal(2000, 200, rows).round(),
            }
        )

    def run(self, nights=1, unreadable=(), **faults):
        """Each fault is a function of the new day's rows of the table that it is named after."""
        for _ in range(nights):
            for name, days in self.days.items():
                days.append(faults.get(name, lambda rows: rows)(self._day(self.night)))
            tables = {name: pl.concat(days) for name, days in self.days.items()}
            tables["revenue"] = tables["payments"].group_by("day").agg(pl.col("amount").sum())
            tables |= dict.fromkeys(unreadable, pl.LazyFrame({"n": ["x"]}).cast(pl.Int64))
            at = self.first + timedelta(self.night)
            self.night += 1
            workspace = Workspace(find_workspace())
            capture(workspace, tables, lineage=["lineage"], at=at, checkpoint_id=f"n{self.night}")


@pytest.fixture
def pipeline(folder):
    return Pipeline(folder)


@pytest.fixture(scope="module")
def _eight_nights(tmp_path_factory):
    home = tmp_path_factory.mktemp("nights")
    with chdir(home):
        (pipeline := Pipeline(Folder(home))).run(8)
    return pipeline, home


@pytest.fixture
def settled(_eight_nights, folder):
    """The pipeline after eight ordinary nights."""
    pipeline, home = _eight_nights
    shutil.copytree(home, folder.path, dirs_exist_ok=True)
    return copy.deepcopy(pipeline)
