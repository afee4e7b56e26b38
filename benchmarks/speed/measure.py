"""Runs each contender in a process of its own.

Linux counts a parent's memory into its child's peak, so this process loads no library and no data.
"""

import hashlib
import json
import os
import pickle
import pty
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

PIPEWHY = str(Path(sys.executable).with_name("pipewhy"))


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    #: What it answered, in a form that all who answer rightly share.
    answer: Any = None


Contender = Callable[[int], list[Cost]]


@dataclass(frozen=True)
class Race:
    """The first contender is pipewhy. `limits` has the most that it may cost, as a multiple of
    each other's `measure`."""

    work: str
    contenders: Mapping[str, Contender]
    limits: Sequence[float | None] = ()
    measure: str = "cpu"
    most_megabytes: float | None = None
    same_answer: bool = True
    most_runs: int = 5

    def once(self) -> "Race":
        return replace(self, most_runs=1)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*(statistics.median(cost[n] for cost in costs) for n in range(3)), costs[0].answer)


def command(*arguments: object, answer: Callable[[bytes], Any] = lambda output: None) -> Contender:
    """A whole process, from its start to its end."""

    def once() -> Cost:
        with TemporaryFile() as output:
            start = time.perf_counter()
            cost = _ended(subprocess.Popen(list(map(str, arguments)), stdout=output), start)
            output.seek(0)
            return cost._replace(answer=answer(output.read()))

    return lambda runs: [once() for _ in range(runs)]


def script(function: Callable[..., Any], *arguments: object, **options: Any) -> Contender:
    """A whole process that calls one function with text arguments."""
    name = function.__name__
    call = f"import sys; from {function.__module__} import {name}; {name}(*sys.argv[1:])"
    return command(sys.executable, "-c", call, *arguments, **options)


def prepared(
    prepare: Callable[..., Any], *arguments: object, python: object = sys.executable
) -> Contender:
    """`prepare` gives the work to time, and how to read its result. Memory counts both."""

    def measure(runs: int) -> list[Cost]:
        with TemporaryFile() as task:
            pickle.dump((prepare, arguments, runs), task)
            task.seek(0)
            child = subprocess.Popen(
                [str(python), "-m", __name__], stdin=task, stdout=subprocess.PIPE
            )
            times, answer = json.loads(child.stdout.read() or "[[], null]")
            peak = _ended(child, 0).megabytes
        return [Cost(cpu, wall, peak, answer) for cpu, wall in times]

    return measure


def until_shown(text: str, *arguments: object) -> Contender:
    """A process in a terminal, until it has drawn `text`."""

    def once() -> Cost:
        screen, terminal = pty.openpty()
        size = {"COLUMNS": "120", "LINES": "40", "TERM": "xterm-256color"}
        start, drawn = time.perf_counter(), b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        child = subprocess.Popen(list(map(str, arguments)), env=os.environ | size, **streams)
        os.close(terminal)
        while text.encode() not in drawn:
            drawn = drawn[-100:] + os.read(screen, 65_536)
        child.kill()
        os.close(screen)
        return _ended(child, start, killed=True)

    return lambda runs: [once() for _ in range(runs)]


def made(path: Path, make: Callable[..., Any], *arguments: object) -> Path:
    """An input, which is made once and then found."""
    done = path.with_name(f".{path.name}.done")
    if not done.exists():
        print(f"making {path.name}", file=sys.stderr)
        script(make, path, *arguments)(1)
        done.touch()
    return path


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _ended(child: subprocess.Popen, start: float, killed: bool = False) -> Cost:
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = status
    if status and not killed:
        raise SystemExit(f"This failed: {child.args}")
    unit = 1 if sys.platform == "darwin" else 1024
    wall = time.perf_counter() - start
    return Cost(used.ru_utime + used.ru_stime, wall, used.ru_maxrss * unit / 1e6)


def _work() -> None:
    prepare, arguments, runs = pickle.load(sys.stdin.buffer)
    ready = prepare(*arguments)
    if isinstance(ready, list):
        # It took its own times, as an app must from inside its loop.
        print(json.dumps([ready, None]))
        return
    work, read = ready
    times, result = [], None
    for _ in range(runs):
        del result
        cpu, wall = time.process_time(), time.perf_counter()
        result = work()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    print(json.dumps([times, read(result)]))


if __name__ == "__main__":
    _work()
