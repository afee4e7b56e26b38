"""Finds the exports under some paths, tells their formats apart and hands each to its reader."""

import gc
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from pipewhy.errors import PipewhyError, first_line, listed
from pipewhy.exports import dbt, delta, iceberg, langgraph, openlineage
from pipewhy.exports.checkpoint_records import as_documents, checkpoint_records
from pipewhy.exports.files import (
    LOCATION,
    Document,
    ExportError,
    as_text,
    items_of,
    json_documents,
    read_bytes,
    uncompressed_name,
)
from pipewhy.exports.in_memory import Exports
from pipewhy.exports.plain.columns import KINDS, columns_error, kind_of, standard_names
from pipewhy.exports.plain.edges import declaration
from pipewhy.exports.plain.observations import observations
from pipewhy.exports.plain.table import PlainTable, from_delimited, from_documents, from_parquet
from pipewhy.lineage.timeline import CHECKPOINT_COLUMNS

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_PLAIN_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".txt", ".parquet")


def read_exports(paths: Iterable[str | os.PathLike[str]]) -> Exports:
    """Read the files and folders at `paths`, and return their contents as `Exports`.

    Formats are recognised by content, and the order of the paths does not affect the result. A file
    that cannot be read raises `PipewhyError`, naming the file and the cause.
    """
    reader = _ExportReader()
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    try:
        for path in sorted(given):
            if path.is_dir():
                reader.folder(path)
            else:
                reader.file(path)
        reader.dbt_results()
        with _collector_paused():
            return reader.result(next(iter(given), None))
    except OSError as error:
        where = Path(error.filename or given[0])
        raise ExportError("unreadable_file", where, first_line(error)) from None
    except (RecursionError, MemoryError):
        names = listed([str(path) for path in given])
        raise PipewhyError(
            "too_large", f"{names} is nested too deeply, or does not fit in memory."
        ) from None
    except UnicodeEncodeError:
        names = listed([str(path) for path in given])
        cause = "a string holds half of a surrogate pair, which is not Unicode text"
        raise PipewhyError("invalid_encoding", f"In {names}, {cause}.") from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large manifest's rows hold no cycles, and the search for them took a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _ExportReader:
    def __init__(self) -> None:
        self._seen: set[Path] = set()
        self._dbt: list[Document] = []
        self._events: list[Document] = []
        self._tables: defaultdict[str, list[PlainTable]] = defaultdict(list)
        self._records = [pl.DataFrame(schema=CHECKPOINT_COLUMNS)]
        self._warnings: list[str] = []
        self._cut_short: list[str] = []

    def folder(self, folder: Path) -> None:
        if log := delta.log_in(folder):
            self._history(log, delta.records)
            return
        if newest := iceberg.newest_metadata(folder, self._warnings):
            self.file(newest)
            return
        files = _visible(folder, folder.iterdir())
        named = [path for path in files if _expected_kind(path)]
        manifests = _named(folder, "manifest.json") or _named(folder / "target", "manifest.json")
        for path in (*manifests[:1], *named):
            self.file(path)
        others = [path for path in files if path not in named]
        if manifests:
            # dbt writes much other JSON there, and its integration writes events as lines.
            others = [
                path for path in others if uncompressed_name(path).suffix in (".jsonl", ".ndjson")
            ]
        elif not named:
            # Event transports choose their own file names, and some a folder for each day.
            others = _visible(folder, folder.rglob("*"))
        found = [
            self._optional(path)
            for path in others
            if _may_be_json(path) or langgraph.is_database(path)
        ]
        if not (manifests or named or any(found)):
            raise ExportError(
                "no_exports",
                folder,
                "the folder holds no dbt manifest.json, OpenLineage events, Iceberg metadata or "
                "Delta log, and no file called edges, artifacts, observations or checkpoints",
            )

    def file(self, path: Path) -> None:
        if path.resolve() in self._seen:
            return
        if read_bytes(path, 16) == langgraph.MAGIC:
            self._history(path, langgraph.records)
            return
        if delta.is_commit(path):
            self._history(path.parent, delta.records)
            return
        data, expected = read_bytes(path), _expected_kind(path)
        if data.startswith(b"PAR1") or uncompressed_name(path).suffix == ".parquet":
            self._add_table(from_parquet(path, data, expected))
        elif manifest := dbt.skimmed(path, data):
            self._json(path, [manifest], expected)
        elif _is_json(path, data):
            self._json(path, self._documents(path, data), expected)
        else:
            self._add_table(from_delimited(path, as_text(path, data), expected))
        self._seen.add(path.resolve())

    def dbt_results(self) -> None:
        """Read dbt's results beside each manifest. A damaged one gives only a warning."""
        manifests = [each for each in self._dbt if dbt.artifact_kind(each.value) == "manifest"]
        for folder in sorted({manifest.path.parent for manifest in manifests}):
            if sum(manifest.path.parent == folder for manifest in manifests) > 1:
                continue
            for path in (path for name in dbt.COMPANIONS for path in _named(folder, name)[:1]):
                try:
                    self.file(path)
                except ExportError as error:
                    self._warnings.append(f"Left out {error.message}")

    def result(self, first_given: Path | None) -> Exports:
        declarations = dbt.declarations(self._dbt, self._warnings, first_given)
        if self._events:
            declarations.append(openlineage.declaration(self._events, self._cut_short))
        if self._tables["artifacts"]:
            declarations.append(declaration(self._tables["edges"], self._tables["artifacts"]))
        else:
            # Each file is an origin of its own, so that importing it again replaces only it.
            declarations += [declaration([table], []) for table in self._tables["edges"]]
        observed = observations(self._tables["observations"])
        return Exports(declarations, pl.concat(self._records), observed, self._warnings)

    def _history(self, path: Path, read: Callable[[Path], list[Document]]) -> None:
        if path.resolve() not in self._seen:
            self._seen.add(path.resolve())
            self._records.append(checkpoint_records(read(path), []))

    def _documents(self, path: Path, data: bytes) -> list[Document]:
        """A log of events that is still being written may end in the middle of a line."""
        try:
            return list(json_documents(path, as_text(path, data)))
        except ExportError as error:
            whole = data[: data.rstrip().rfind(b"\n") + 1]
            last_line = whole.count(b"\n") + 1
            is_last = re.match(rf"line {last_line}\b", error.place.split(",")[0])
            is_open = is_last and not data.rstrip().endswith(b"}")
            if not whole.strip() or not (is_open or "cut short" in error.cause):
                raise
            try:
                documents = list(json_documents(path, as_text(path, whole)))
            except ExportError:
                raise error from None
            if (
                not documents
                or not openlineage.is_event(documents[0].value)
                or not data[len(whole) :].lstrip().startswith(b"{")
            ):
                raise
            self._cut_short.append(
                f"{path.name}: line {last_line} is cut short, and its event is lost"
            )
            self._warnings.append(f"{self._cut_short[-1]}.")
            return documents

    def _optional(self, path: Path) -> bool:
        try:
            self.file(path)
        except ExportError as error:
            if error.code not in ("unknown_format", "missing_column"):
                raise
            self._warnings.append(f"{path} was left out, since it is not an export.")
            return False
        return True

    def _add_table(self, table: PlainTable) -> None:
        if table.kind == "checkpoints":
            documents = as_documents(table)
            self._records.append(checkpoint_records(documents, self._warnings))
        else:
            self._tables[table.kind].append(table)

    def _json(self, path: Path, documents: Sequence[Document], expected: str | None) -> None:
        if not documents and expected:
            schema = {LOCATION: pl.Int64, **dict.fromkeys(KINDS[expected][0], pl.String)}
            return self._add_table(PlainTable(path, expected, "item", pl.DataFrame(schema=schema)))
        first = documents[0].value if documents else {}
        if not isinstance(first, dict):
            raise documents[0].error("unknown_format", "this is not a JSON object")
        if dbt.artifact_kind(first):
            if len(documents) > 1:
                raise documents[1].error("invalid_json", "more follows the end of dbt's file")
            return self._dbt.append(documents[0])
        if iceberg.is_metadata(first):
            return self._records.append(
                checkpoint_records(iceberg.records(documents[0], self._warnings), [])
            )
        names = standard_names(first)
        kind = kind_of(names, expected)
        if kind in (None, "artifacts") and openlineage.is_event(first):
            return self._events.extend(documents)
        if len(documents) == 1 and (parts := _unwrapped(first, kind)):
            for key, items in parts.items():
                self._json(path, items_of(path, items), key if key in KINDS else expected)
        elif kind == "checkpoints":
            self._records.append(checkpoint_records(documents, self._warnings))
        elif kind:
            self._add_table(from_documents(documents, kind))
        else:
            raise columns_error(path, names, expected)
        return None


def _unwrapped(value: dict[str, object], kind: str | None) -> dict[str, list[object]]:
    """The records inside `{"edges": [...]}` and the like, or of an object of columns."""
    lists = {key: items for key, items in value.items() if isinstance(items, list)}
    if kind and len(lists) == len(value) and len({*map(len, lists.values())}) == 1:
        rows = zip(*lists.values(), strict=True)
        return {kind: [dict(zip(lists, row, strict=True)) for row in rows]}
    if kind not in (None, "artifacts"):
        return {}
    return {key.lower(): lists[key] for key in lists if key.lower() in (*KINDS, "events")}


def _expected_kind(path: Path) -> str | None:
    name = uncompressed_name(path)
    kind = name.stem.removeprefix("column_") if name.stem == "column_edges" else name.stem
    return kind if kind in KINDS and name.suffix in _PLAIN_SUFFIXES else None


def _is_json(path: Path, data: bytes) -> bool:
    suffix = uncompressed_name(path).suffix
    opens_as_json = data[:4096].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    return suffix in _JSON_SUFFIXES or (opens_as_json and suffix not in (".csv", ".tsv"))


def _may_be_json(path: Path) -> bool:
    start = read_bytes(path, 4096).lstrip(b"\xef\xbb\xbf \t\r\n")
    return uncompressed_name(path).suffix in _JSON_SUFFIXES or start.startswith(
        (b'{"', b"{\n", b'[{"')
    )


def _visible(folder: Path, paths: Iterable[Path]) -> list[Path]:
    return sorted(
        path
        for path in paths
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )


def _named(folder: Path, name: str) -> list[Path]:
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in files if uncompressed_name(path).name == name]
