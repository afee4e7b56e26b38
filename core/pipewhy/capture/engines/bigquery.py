"""BigQuery. It bills each query for the columns that it reads, whatever its `LIMIT`."""

import base64
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from types import MappingProxyType
from typing import Any

from pipewhy.capture.budget import OverBudget
from pipewhy.capture.engines.dialect import Dialect, backticked
from pipewhy.capture.engines.engine import (
    Engine,
    Parts,
    Reader,
    ResultRows,
    Running,
    listing,
    listing_each,
)
from pipewhy.capture.engines.settings import Scopes, Settings, unsupported_method
from pipewhy.capture.engines.sql_types import Column, Family, SqlType, holding
from pipewhy.capture.table import NO_PAST, Limits, NotRead, UnreadableTable

#: Drive is for tables that are backed by a sheet.
_SCOPES = [f"https://www.googleapis.com/auth/{n}" for n in ("bigquery", "cloud-platform", "drive")]
#: A query that reads a table is billed for at least this.
_LEAST_BYTES = 10 * 2**20
_FAMILIES: dict[str, Family] = {
    **dict.fromkeys(("INTEGER", "INT64"), "integer"),
    **dict.fromkeys(("FLOAT", "FLOAT64"), "float"),
    **dict.fromkeys(("NUMERIC", "BIGNUMERIC"), "decimal"),
    **dict.fromkeys(("BOOLEAN", "BOOL"), "boolean"),
    **dict.fromkeys(("RECORD", "STRUCT"), "struct"),
    **{"STRING": "text", "BYTES": "binary", "JSON": "json", "TIME": "time"},
    **{"DATE": "date", "DATETIME": "local", "TIMESTAMP": "instant"},
}


class BigQuery(Dialect):
    NAME = "bigquery"
    TEXT, BIGINT, DOUBLE = "STRING", "INT64", "FLOAT64"
    LITERALS = MappingProxyType(
        {
            **{"integer": "CAST({} AS INT64)", "float": "CAST('{}' AS FLOAT64)", "text": "'{}'"},
            **{"cents": "NUMERIC '{}'", "decimal": "BIGNUMERIC '{}'", "boolean": "{}"},
            **{"date": "DATE '{}'", "local": "DATETIME '{}'", "instant": "TIMESTAMP '{}'"},
            **{"binary": "CAST('{}' AS BYTES)", "list": "[{}]", "json": "JSON '{}'"},
        }
    )
    INSTANT_TYPES = "timestamp"
    # Its ASCII fails on any other character.
    SIZE, INITIAL = "byte_length({})", "unicode({})"
    MATCHES = "regexp_contains({}, '{}')"
    HASH, HASH_SUM = "farm_fingerprint({})", "sum(CAST({} AS BIGNUMERIC))"
    LIMIT_SAVES = RENAMES_BY_PLACE = DOUBLES_QUOTES = False
    KEEPS_PAST = True
    FRACTION = "CAST({} AS STRING)"
    TEXTS = MappingProxyType(
        {
            "binary": "to_hex({})",
            "instant": "CAST(unix_micros({}) AS STRING)",
            **dict.fromkeys(("json", "other"), "to_json_string({})"),
        }
    )
    DAYS = MappingProxyType(
        {
            "date": "unix_date({})",
            "local": "unix_micros(timestamp({}, 'UTC')) / 86400e6",
            "instant": "unix_micros({}) / 86400e6",
        }
    )
    MIDNIGHT = "TIMESTAMP '{} 00:00:00+00'"
    EACH = "ARRAY(SELECT {2} FROM UNNEST({0}) AS {1} WITH OFFSET AS {1}_at ORDER BY {1}_at)"
    JOINED = "array_to_string({}, ',')"

    def quoted(self, *parts: str) -> str:
        return backticked(*parts)


DIALECT = BigQuery()


def settings_of(url: str) -> Settings:
    """`bigquery://project/dataset`."""
    values = dict(Settings.of_url(url).values)
    return Settings(values | {"database": values.get("host"), "schema": values.get("database")})


@contextmanager
def connected(settings: Settings, limits: Limits) -> Iterator[Engine]:
    from google.cloud import bigquery

    with settings.connecting("BigQuery"):
        client = bigquery.Client(
            settings.get("execution_project", settings.get("database")),
            _credentials(settings),
            location=settings.get("location"),
            client_options=settings.picked("api_endpoint", quota_project_id="quota_project"),
        )
    project, most = (
        settings.get("database", client.project),
        settings.number("maximum_bytes_billed"),
    )
    scopes: Scopes = {database or project: own for database, own in settings.scopes().items()}
    with closing(client), on(client, limits, scopes, project, most) as engine:
        yield engine


def _credentials(settings: Settings) -> Any:
    import google.auth
    from google.auth import impersonated_credentials
    from google.oauth2 import credentials, service_account

    scopes, accounts = settings.get("scopes", _SCOPES), service_account.Credentials
    implied = "service-account" if settings.get("keyfile") else "oauth"
    match method := settings.get("method", "oauth-secrets" if settings.get("token") else implied):
        case "oauth":
            found, _ = google.auth.default(scopes)
        case "service-account":
            found = accounts.from_service_account_file(settings.needed("keyfile"), scopes=scopes)
        case "service-account-json":
            key = settings.needed("keyfile_json")
            if isinstance(key, str):
                key = json.loads(key if key.lstrip().startswith("{") else base64.b64decode(key))
            key |= {"private_key": key["private_key"].replace("\\n", "\n")}
            found = accounts.from_service_account_info(key, scopes=scopes)
        case "oauth-secrets":
            secrets = settings.picked("refresh_token", "client_id", "client_secret", "token_uri")
            found = credentials.Credentials(settings.get("token"), scopes=scopes, **secrets)
        case _:
            raise unsupported_method("BigQuery", method)
    if account := settings.get("impersonate_service_account"):
        return impersonated_credentials.Credentials(found, account, scopes)
    return found


@contextmanager
def on(
    client: Any,
    limits: Limits,
    scopes: Scopes | None = None,
    project: str | None = None,
    most_billed: int | None = None,
) -> Iterator[Engine]:
    reader = partial(_Reader, client, running := Running(limits.timeout), most_billed)
    names = partial(listing, scopes or {client.project: None}, reader().names)
    yield Engine.of(DIALECT, names, reader, limits.jobs, running.stop, project or client.project)


class _Reader(Reader):
    def __init__(self, client: Any, running: Running, most_billed: int | None) -> None:
        self._client, self._running, self._most_billed = client, running, most_billed

    def names(self, project: str, datasets: list[str] | None) -> ResultRows:
        """Through the API, which is free."""
        from google.api_core.exceptions import NotFound

        def names_in(dataset: str) -> ResultRows:
            with suppress(NotFound):
                tables = self._client.list_tables(f"{project}.{dataset}")
                return [(project, dataset, each.table_id) for each in tables]
            return []

        every = datasets or [each.dataset_id for each in self._client.list_datasets(project)]
        return listing_each(every, names_in)

    def columns(self, relation: str) -> list[Column]:
        fields = self._run(f"SELECT * FROM {relation} AS t LIMIT 0").schema
        return [Column(each.name, _type(each), _type_name(each)) for each in fields]

    def fetch(self, sql: str) -> ResultRows:
        return [tuple(row) for row in self._run(sql)]

    def _run(self, sql: str) -> Any:
        from google.api_core.exceptions import GoogleAPICallError
        from google.cloud.bigquery import QueryJobConfig

        config = QueryJobConfig(labels={"tool": "pipewhy"})
        config.job_timeout_ms = round((self._running.timeout + 1) * 1000)
        left = self.most_bytes and max(1, self.most_bytes - (self.scanned_bytes or 0))
        if most := min(filter(None, (left, self._most_billed)), default=None):
            config.maximum_bytes_billed = most
        try:
            job = self._client.query(sql, config)
            with self._running.query(job.cancel):
                result = job.result()
        except GoogleAPICallError as error:
            causes = [each for each in error.errors if isinstance(each, dict)] or [{}]
            if causes[0].get("reason") == "bytesBilledLimitExceeded" and most == left:
                raise OverBudget("it would exceed the budget in bytes") from None
            raise UnreadableTable(causes[0].get("message", error.message)) from None
        self._count_bytes(job.total_bytes_billed)
        return result

    def marker(self, table: Parts) -> str | None:
        """Rows that are streamed in, and partitions that expire, may change no figure at once."""
        found = self._client.get_table(".".join(table))
        if found.table_type != "TABLE" or found.streaming_buffer or not found.modified:
            return None
        if found.time_partitioning and found.time_partitioning.expiration_ms:
            return None
        return f"{found.modified.timestamp()} {found.num_rows} {found.num_bytes}"

    def past(self, table: Parts, time: datetime) -> str:
        if self._client.get_table(".".join(table)).table_type != "TABLE":
            raise NotRead(NO_PAST)
        then = f"FOR SYSTEM_TIME AS OF TIMESTAMP '{time.isoformat(' ')}'"
        relation = f"(SELECT * FROM {DIALECT.quoted(*table)} {then})"
        return self._if_kept(relation, "snapshot time|time travel timestamp")

    def estimate(self, sql: str) -> int | None:
        from google.cloud.bigquery import QueryJobConfig

        job = self._client.query(sql, QueryJobConfig(dry_run=True, use_query_cache=False))
        # It is too low for an external table, whose queries the service then stops at the budget.
        size = job.total_bytes_processed
        return None if size is None else max(size, _LEAST_BYTES)

    def version(self) -> str:
        return "a service"


def _type(field: Any) -> SqlType:
    fields = [(each.name, _type(each)) for each in field.fields]
    own = SqlType(_FAMILIES.get(field.field_type, "other"), fields=fields)
    return holding("list", own) if field.mode == "REPEATED" else own


def _type_name(field: Any) -> str:
    fields = ", ".join(f"{each.name} {_type_name(each)}" for each in field.fields)
    own = f"STRUCT<{fields}>" if fields else str(field.field_type)
    return f"ARRAY<{own}>" if field.mode == "REPEATED" else own
