"""The work directory: what it holds, who may write where, and what may be reused."""

import contextlib
import json
import platform
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import filelock
import yaml

from fairjax.errors import InputError, listing, suggest
from fairjax.experiment import provenance, storage
from fairjax.experiment.config import Config
from fairjax.experiment.plan import Plan, RunId
from fairjax.experiment.results import Result, groups_csv, results_csv
from fairjax.reporting import folders, merge, page
from fairjax.reporting.folders import MANIFEST, PAGE, RESULT, digest
from fairjax.reporting.records import FORMAT, Manifest, PlannedRun

_OUR_NAMES = ("config.yaml", "results.csv", "groups.csv", PAGE, "runs", "private")
_IGNORED = (
    "# Rows of the data, and files that mean nothing elsewhere.\n/private/\n/locks/\ncheckpoints/\n"
)
_LIBRARIES = ("fairjax", "jax", "jaxlib", "flax", "optax", "numpy", "pyarrow")


def default_workdir(source: str, config: Config) -> Path:
    """A folder under `runs/` that only this config maps to."""
    return Path("runs", f"{Path(source).stem}-{digest(json.dumps(config.resolved()))}")


def library_versions() -> dict[str, str]:
    versions = {name: sys.modules[name].__version__ for name in _LIBRARIES}
    return {"python": platform.python_version(), **versions}


class Workdir:
    """A folder of runs that several processes can fill at once.

    The locks are the operating system's, so they end with the process that holds them.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._origins: dict[str, provenance.Origin] = {}

    def open(self, plan: Plan, rerun: Collection[str] = ()) -> None:
        """Makes the folder ready for `plan`, removing the runs of the methods in `rerun`.

        Raises an `InputError`, and changes nothing, if other runs do not fit the plan.
        """
        self._origins = provenance.origins(plan)
        self._merge(plan, rerun)  # Refuses before the first write, the lock included.
        try:
            (self.path / "locks").mkdir(parents=True, exist_ok=True)
            with self._lock("workdir"):
                origins, doomed = self._merge(plan, rerun)
                self._remove(doomed)
                manifest = Manifest(
                    format=FORMAT,
                    versions=library_versions(),
                    methods=origins,
                    planned=self._planned(plan, doomed),
                )
                storage.write_atomically(self.path / MANIFEST, manifest.model_dump_json(indent=1))
                resolved = yaml.safe_dump(
                    plan.config.resolved(), sort_keys=False, default_flow_style=None
                )
                storage.write_atomically(self.path / "config.yaml", resolved)
                if not (self.path / ".gitignore").exists():
                    storage.write_atomically(self.path / ".gitignore", _IGNORED)
            if doomed:  # The tables must not outlive the runs in them, even after a kill.
                self.rebuild_tables()
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error}. Change --workdir.") from None

    def folder(self, run: RunId) -> Path:
        return folders.run_folder(self.path, *run)

    def private_folder(self, run: RunId) -> Path:
        """Makes the folder for a run's files about single rows, which only the owner can open."""
        private = self.path / "private"
        with self._lock("workdir"):
            private.mkdir(0o700, exist_ok=True)
            private.chmod(0o700)
            # The work directory's own file is not ours if the user had one there first.
            storage.write_atomically(private / ".gitignore", "*\n")
        folder = private / self.folder(run).relative_to(self.path / "runs")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def is_finished(self, run: RunId) -> bool:
        return (self.folder(run) / RESULT).exists()

    @contextlib.contextmanager
    def claim(self, run: RunId, wait: float = 0) -> Iterator[bool]:
        """Yields whether this thread now holds the run, after waiting up to `wait` seconds."""
        folder = self.folder(run)
        lock = self._lock(f"{digest(run.label)}.{digest(folder.parent.name + folder.name)}")
        try:
            lock.acquire(wait)
        except filelock.Timeout:
            yield False
            return
        try:
            # Under the folder's lock, so that a rerun sees either our claim or we its manifest.
            with self._lock("workdir"):
                stored = self._manifest().methods.get(run.label)
            if stored is None or provenance.difference(stored, self._origins[run.label]):
                raise InputError(
                    f"Another process has given {run.label!r} a different config in {self.path}. "
                    "Use a --workdir of your own."
                )
            folder.mkdir(parents=True, exist_ok=True)
            yield True
        finally:
            lock.release()

    def finish(self, run: RunId, result: Result) -> None:
        """Writes the file that marks a claimed run as finished."""
        storage.write_atomically(self.folder(run) / RESULT, result.model_dump_json())

    def results(self) -> list[Result]:
        """Of every finished run, in the order in which methods and settings were first planned."""
        return list(folders.read_results(self.path, self._manifest()).values())

    def rebuild_tables(self) -> list[Result]:
        """Writes results.csv, groups.csv and report.html from the finished runs; returns those."""
        with self._lock("workdir"):
            stored = folders.read_workdir(self.path)
            results = list(stored.results.values())
            storage.write_atomically(self.path / "results.csv", results_csv(results))
            storage.write_atomically(self.path / "groups.csv", groups_csv(results))
            storage.write_atomically(self.path / PAGE, page.render(merge.merge([stored])).html)
        return results

    def _lock(self, name: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / "locks" / f"{name}.lock")

    def _manifest(self) -> Manifest:
        # Looked for before the manifest, which a process that is starting writes before them.
        taken = [name for name in _OUR_NAMES if (self.path / name).exists()]
        if not (self.path / MANIFEST).exists():
            if taken:
                raise InputError(
                    f"{self.path} is not a fairjax work directory, and fairjax would overwrite "
                    f"{listing(taken)} in it. Choose a new or empty --workdir."
                )
            return Manifest(format=FORMAT, versions={}, methods={})
        return folders.read_manifest(self.path)

    def _planned(self, plan: Plan, doomed: Collection[str]) -> dict[str, list[PlannedRun]]:
        """Earlier plans still count: another process may be at work on one, or have failed."""
        earlier = self._manifest().planned
        planned = {label: runs for label, runs in earlier.items() if label not in doomed}
        for label, setting, seed, attribute in (run.id for run in plan.runs):
            planned.setdefault(label, []).append((setting, seed, attribute))
        return {label: list(dict.fromkeys(runs)) for label, runs in planned.items()}

    def _merge(self, plan: Plan, rerun: Collection[str]) -> tuple[dict[str, Any], set[str]]:
        """The origins that the manifest should hold, and the labels whose runs must go."""
        stored = self._manifest().methods
        known = {label: origin["name"] for label, origin in (stored | self._origins).items()}
        doomed = set()
        for wanted in rerun:
            # A label picks one entry; a name that is no label picks all entries of that method.
            labels = {wanted} & known.keys() or {k for k, name in known.items() if name == wanted}
            if not labels:
                raise InputError(
                    f"--rerun: there is no method {wanted!r}. {suggest(wanted, known)}"
                )
            doomed |= labels
        kept = {label: origin for label, origin in stored.items() if label not in doomed}
        provenance.check(kept, self._origins, str(self.path))
        merged = {label: kept.get(label) for label in stored if label in kept | self._origins}
        for label, origin in self._origins.items():
            settings = kept.get(label, origin)["settings"] | origin["settings"]
            merged[label] = origin | {"settings": settings}
        return merged, doomed

    def _remove(self, labels: Collection[str]) -> None:
        for label in labels:
            for file in (self.path / "locks").glob(f"{digest(label)}.*.lock"):
                try:
                    with filelock.FileLock(file, timeout=0):
                        pass
                except filelock.Timeout:
                    raise InputError(
                        f"--rerun: another process is training {label!r}. Stop it, or wait for it."
                    ) from None
        for label in labels:
            # In this order, no kill leaves a finished run without its rows.
            storage.remove_atomically(self.path / "runs" / label)
            storage.remove_atomically(self.path / "private" / label)
