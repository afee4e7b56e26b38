"""Finds a dbt project's warehouse connection in its `profiles.yml`. No credential is stored."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

from pipewhy.capture.dbt import duckdb_target
from pipewhy.capture.dbt.last_run import LastRun
from pipewhy.capture.dbt.relations import Relations
from pipewhy.capture.dbt.target import Target, entry
from pipewhy.capture.engines.registry import EngineKind
from pipewhy.capture.engines.settings import Settings
from pipewhy.errors import PipewhyError
from pipewhy.exports.dbt import location
from pipewhy.exports.dbt.variables import Variables, dotenv_around
from pipewhy.exports.files import ExportError


@dataclass(frozen=True)
class DbtProject:
    """A dbt project whose tables to capture. Pass it to `capture` as the tables.

    Args:
        folder: The project's folder, or any folder inside it. By default `DBT_PROJECT_DIR`, else
            the working directory.
        target: The target in `profiles.yml`.
        profiles_dir: The folder that holds `profiles.yml`.
        vars: What dbt's `--vars` gives, for `var()` in the profile.
        manifest_file: The manifest, if it is not in the project's target path.

    A setting that is left out comes from dbt's environment variables, then from its last run, then
    from its files.
    """

    folder: str | os.PathLike[str] = "."
    target: str | None = None
    profiles_dir: str | os.PathLike[str] | None = None
    _: KW_ONLY
    vars: Mapping[str, Any] | None = field(default=None, repr=False, hash=False)
    manifest_file: str | os.PathLike[str] | None = None

    @property
    def root(self) -> Path:
        """The nearest folder, at or above `folder`, that holds `dbt_project.yml`."""
        if root := self._root():
            return root
        raise PipewhyError(
            "no_dbt_project",
            f"There is no dbt_project.yml in {Path(self.folder).resolve()} or above it, so name "
            "the tables to capture: a folder, a database file or a URL.",
        )

    def exists(self) -> bool:
        """Return whether `folder` is in a dbt project."""
        return self._root() is not None

    def manifest(self) -> Path:
        """Return the path of the project's `manifest.json`, which must exist."""
        return Path(self.manifest_file) if self.manifest_file else location.manifest_of(self.root)

    def connection(self) -> Path | dict[str, Any]:
        """Return the target's DuckDB file, or its settings: for PostgreSQL under libpq's names."""
        kind, settings = self.engine()
        if kind.name == "duckdb":
            return self.duckdb_file()
        is_postgres = kind.name == "postgres"
        return dict(
            kind.module.parameters(settings) if is_postgres else settings.picked(*settings.values)
        )

    def engine(self) -> tuple[EngineKind, Settings]:
        """Return the target's engine, and its settings with each `env_var` filled in."""
        target = self.chosen_target()
        return target.kind(), self.settings_of(target)

    def settings_of(self, target: Target) -> Settings:
        """Return the settings of `target`, which reach the schemas that the manifest names."""
        return target.settings(lambda: Relations(self.manifest()).schemas())

    def duckdb_file(self) -> Path:
        """Return the file of a DuckDB target."""
        if file := duckdb_target.file_of(target := self.chosen_target()):
            return file
        cause = "this target's DuckDB is not a file, so there is nothing to open"
        raise ExportError("unsupported_source", target.file, cause)

    def target_name(self) -> str | None:
        """Return the name of the target that `connection` describes."""
        return self.chosen_target().name

    def check(self) -> list[str]:
        """Return warnings, or raise `other_target` if the manifest is of another target."""
        warnings: list[str] = []
        target = self.chosen_target(warnings)
        target.kind()
        self.relations().check(target, self._last_run(), warnings)
        return warnings

    def relations(self) -> Relations:
        """Return the tables that the manifest names, or none if there is no manifest."""
        return Relations(self._existing_manifest())

    def chosen_target(self, warnings: list[str] | None = None) -> Target:
        """Return the target, with the variables that dbt had. Doubts are added to `warnings`."""
        last_run = self._last_run()
        variables = Variables(given=last_run.vars if self.vars is None else self.vars)
        if not (dotenv := dotenv_around(last_run.working_folder(self.root))):
            return self._target(variables, last_run)
        if (manifest := self._existing_manifest()) is None or location.loads_dotenv(manifest):
            return self._target(variables.with_dotenv(dotenv), last_run)
        # An older dbt has those variables only if make, Docker or the like has set them. That shows
        # where it could not have run without them, or not have written this manifest.
        fitting, relations = [], Relations(manifest)
        for loads in (False, True):
            with suppress(PipewhyError):
                target = self._target(
                    variables.with_dotenv(dotenv) if loads else variables, last_run
                )
                values = (settings := target.settings()).picked(*settings.values)
                fitting += [] if relations.contradicts(target) else [(target, values)]
        if len(fitting) == 2 and fitting[0][1] != fitting[1][1] and warnings is not None:
            warnings.append(
                f"{dotenv} would change the connection, and is not loaded, since dbt does that "
                "only from 1.12 on. If dbt runs with its variables, export them for pipewhy too."
            )
        return fitting[0][0] if fitting else self._target(variables, last_run)

    def _root(self) -> Path | None:
        is_default = self.folder == "."
        return (
            location.current_project() if is_default else location.project_around(Path(self.folder))
        )

    def _existing_manifest(self) -> Path | None:
        with suppress(PipewhyError):
            return self.manifest()
        return None

    def _last_run(self) -> LastRun:
        manifest = self._existing_manifest()
        found = LastRun.beside(manifest) if manifest else LastRun()
        if self.manifest_file and not found.arguments:
            return replace(self, manifest_file=None)._last_run()
        return found

    def _target(self, variables: Variables, last_run: LastRun) -> Target:
        root = self.root
        folders = tuple(dict.fromkeys((last_run.working_folder(root), Path.cwd(), root)))
        path = self._profiles_file(variables, last_run, folders)
        name = variables.flag("profile") or last_run.get("profile")
        name = name or location.setting(root, "profile", variables)
        profile = entry(location.read_yaml(path), name, "profile", path)
        chosen = self.target or variables.flag("target") or last_run.get("target")
        chosen = chosen or variables.rendered(profile.get("target", "default"), path, "target")
        entry(profile.get("outputs"), chosen, "target", path)
        return Target(str(chosen), path, profile, variables, folders)

    def _profiles_file(
        self, variables: Variables, last_run: LastRun, folders: tuple[Path, ...]
    ) -> Path:
        if self.profiles_dir:
            return Path(self.profiles_dir).expanduser() / "profiles.yml"
        named = variables.flag("profiles_dir")
        # The last run may have been on another machine.
        wanted = (
            [named] if named else [*filter(None, [last_run.get("profiles_dir")]), ".", "~/.dbt"]
        )
        paths = [f / Path(each).expanduser() / "profiles.yml" for each in wanted for f in folders]
        if found := next((path for path in paths if os.access(path, os.R_OK)), named and paths[0]):
            return Path(found)
        raise PipewhyError(
            "no_dbt_profile",
            f"There is no profiles.yml in {self.root} or ~/.dbt: name its folder with "
            "--profiles-dir.",
        )
