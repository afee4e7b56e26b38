"""The requests to an object store, through obstore, with errors that name no credential."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TypeAlias

from pipewhy.errors import PipewhyError, first_line
from pipewhy.extras import needing
from pipewhy.workspace.storage import write_whole

#: The `e_tag` and the `version` of an object. Google needs the second, and the others the first.
Version: TypeAlias = dict[str, str]

_CHECK_KEY, _CHECK_ATTEMPTS = "write-check", 3
_NO_SUCH_VERSION: Version = {"e_tag": '"0x1"', "version": "1"}
# By default it would try for three minutes, and give up on a file that takes 30 seconds.
_RETRIES = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}
_TIMEOUTS = {"timeout": timedelta(minutes=10), "read_timeout": timedelta(seconds=30)}
_CLIENT_SETTINGS = (
    *("allow_http", "allow_invalid_certificates", "timeout", "read_timeout", "connect_timeout"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes"),
)
_VARIABLE_PREFIXES = {"s3": "AWS", "gs": "GOOGLE", "az": "AZURE"}
_CREDENTIALS = {
    "s3": "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or for a profile or SSO run "
    '`eval "$(aws configure export-credentials --format env)"`',
    "gs": "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
    "az": "set AZURE_STORAGE_ACCOUNT_KEY, or after `az login` set AZURE_USE_AZURE_CLI=true",
}


class Unreachable(PipewhyError):
    """No answer, or one that may pass. A write may have been applied all the same."""

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(
            "workspace_unreachable", f"The workspace {url} cannot be reached: {cause}."
        )


class Refused(PipewhyError):
    """The store will not do it, which says nothing of what it holds."""

    def __init__(self, url: str, verb: str, cause: str) -> None:
        super().__init__("workspace_error", f"The workspace {url} cannot be {verb}: {cause}.")


class Unchanged(Exception):
    """The object still has the version that the caller holds."""


class Bucket:
    def __init__(self, url: str) -> None:
        with needing("cloud"):
            from obstore import exceptions
            from obstore.store import from_url

        self.url, self._errors = url, exceptions
        try:
            self._store = from_url(url, retry_config=_RETRIES, client_options=_client_options(url))
        except exceptions.BaseError as error:
            cause = first_line(error).partition(" error: ")[2] or "its settings are not valid"
            cause = cause.replace("Account must be specified", "set AZURE_STORAGE_ACCOUNT_NAME")
            raise Refused(url, "opened", cause) from None

    def read(self, key: str, unless: Version | None) -> tuple[bytes, Version] | None:
        """None if there is no such object."""
        options = {"if_none_match": unless["e_tag"]} if unless else {}
        with self._translating("read"):
            try:
                found = self._store.get(key, options=options)
            except self._errors.NotModifiedError:
                raise Unchanged from None
            except FileNotFoundError as error:
                if re.search("<Code>(NoSuchBucket|ContainerNotFound)<", str(error)):
                    raise
                return None
            version = _version(found.meta)
            return bytes(found.bytes()), version

    def download(self, key: str, path: Path) -> None:
        """It does nothing if there is no such object."""
        with self._translating("read"), suppress(FileNotFoundError):
            write_whole(path, self._store.get(key))

    def has(self, key: str) -> bool:
        with self._translating("read"), suppress(FileNotFoundError):
            return bool(self._store.head(key))
        return False

    def upload(self, key: str, path: Path) -> None:
        with path.open("rb") as file, self._translating("written"):
            self._store.put(key, file)

    def replace(self, key: str, data: bytes, version: Version | None) -> Version | None:
        """Write only over that version, or for None over nothing. Returns None if refused."""
        refusals = (self._errors.AlreadyExistsError, self._errors.PreconditionError)
        with self._translating("written"), suppress(*refusals):
            return _version(self._store.put(key, data, mode=version or "create"))
        return None

    def sizes(self, prefix: str) -> dict[str, int]:
        with self._translating("listed"):
            return {each["path"]: each["size"] for each in self._store.list(prefix).collect()}

    def delete(self, key: str) -> None:
        with self._translating("pruned"), suppress(FileNotFoundError):
            self._store.delete(key)

    def check_conditional_writes(self) -> None:
        """Some S3-compatible stores and proxies accept the conditions, and write regardless."""
        with suppress(NotImplementedError):
            # It may be new the first time, and cannot be the second.
            creates_twice = all(self._accepts(None) for _ in range(2))
            if not (creates_twice or self._accepts(_NO_SUCH_VERSION)):
                return
        raise self._unsafe()

    def _accepts(self, version: Version | None) -> bool:
        # MinIO closes the connection after a refusal, and obstore repeats no conditional write.
        for _ in range(_CHECK_ATTEMPTS - 1):
            with suppress(Unreachable):
                return bool(self.replace(_CHECK_KEY, b"", version))
        return bool(self.replace(_CHECK_KEY, b"", version))

    def _unsafe(self) -> PipewhyError:
        return PipewhyError(
            "unsafe_store",
            f"The store behind {self.url} does not honour conditional writes (If-Match and "
            "If-None-Match), so one writer could erase another's work. The workspace was not "
            "changed: use a store that does.",
        )

    @contextmanager
    def _translating(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (self._errors.BaseError, FileNotFoundError) as error:
            raise self._explained(error, verb) from None

    def _explained(self, error: Exception, verb: str) -> PipewhyError:
        """The library's own text has the signed URL and the server's whole answer."""
        text = str(error)
        status = re.search(r"status code: (\d{3})", text)
        code = re.search(r"<Code>(\w{1,60})</Code>", text)
        answer = " ".join(each[1] for each in (status, code) if each)
        if re.search(r"/latest/|/computeMetadata/|/metadata/identity/", text):
            how = _CREDENTIALS[self.url.partition(":")[0]]
            return Unreachable(self.url, f"no credentials were found; {how}")
        if status and status[1] == "501" and verb == "written":
            return self._unsafe()
        if "builder error" in text:
            cause = "its endpoint is not valid, or is http:// where that is forbidden"
        elif not status or status[1] in ("408", "409", "429") or status[1] >= "500":
            return Unreachable(self.url, f"the store answered {answer}" if status else "no answer")
        elif status[1] == "404":
            cause = "there is no such bucket, and pipewhy creates none"
        elif status[1] in ("401", "403"):
            cause = f"these credentials are wrong, or do not allow it ({answer})"
        else:
            cause = f"the store answered {answer}"
        return Refused(self.url, verb, cause)


def _version(answer: Mapping[str, str | None]) -> Version:
    return {name: value for name in ("e_tag", "version") if (value := answer[name])}


def _client_options(url: str) -> dict[str, object]:
    """Given any option, obstore takes none from the environment.

    It uses plain HTTP only for an endpoint that the user has written that way.
    """
    prefix = _VARIABLE_PREFIXES[url.partition(":")[0]]
    given = {name: os.environ.get(f"{prefix}_{name.upper()}") for name in _CLIENT_SETTINGS}
    return {"allow_http": True, **_TIMEOUTS} | {name: each for name, each in given.items() if each}
