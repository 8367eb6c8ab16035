"""The work directory: what it holds, who may write where, and what may be reused."""

import contextlib
import json
import platform
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from fairjax import storage
from fairjax.errors import InputError, listing, suggest
from fairjax.experiment import provenance
from fairjax.experiment.claims import Locks, Tokens
from fairjax.experiment.config import Config
from fairjax.experiment.plan import Plan, RunId
from fairjax.experiment.results import groups_csv, results_csv
from fairjax.paths import is_remote, locate
from fairjax.reporting import folders, merge, page
from fairjax.reporting.folders import MANIFEST, PAGE, RESULT, digest
from fairjax.reporting.records import FORMAT, Manifest, PlannedRun, Result

_OUR_NAMES = ("config.yaml", "results.csv", "groups.csv", PAGE, "runs", "private")
_IGNORED = (
    "# Rows of the data, and files that mean nothing elsewhere.\n/private/\n/locks/\ncheckpoints/\n"
)
# The parts of an origin to which each sweep adds, as runs that have left it are kept.
_GROWING = ("settings", "weights", "own_models", "own_data")
_LIBRARIES = ("fairjax", "jax", "jaxlib", "flax", "optax", "numpy", "pyarrow")


def default_workdir(source: str, config: Config) -> Path:
    """A folder under `runs/` that only this config maps to."""
    return Path("runs", f"{Path(source).stem}-{digest(json.dumps(config.resolved()))}")


def library_versions() -> dict[str, str]:
    versions = {name: sys.modules[name].__version__ for name in _LIBRARIES}
    return {"python": platform.python_version(), **versions}


class Outputs(NamedTuple):
    """What a finished run leaves. The files are by name."""

    result: Result
    files: Mapping[str, bytes | str]
    private: Mapping[str, bytes]  # About single rows.


class Workdir:
    """A folder of runs that several processes can fill at once.

    Those of one machine take locks. The tasks of a `scheduled` job, and any in a bucket, do not.
    """

    def __init__(self, path: Path | str, scheduled: bool = False) -> None:
        self.path = locate(path)
        kind = Tokens if scheduled or is_remote(self.path) else Locks
        self._claims = kind(self.path / "locks")
        self._origins: dict[str, provenance.Origin] = {}
        self._confirmed: dict[str, tuple[bytes, provenance.Origin]] = {}

    def check(self, plan: Plan, rerun: Collection[str] = ()) -> None:
        """Raises the `InputError` that `open` would for other runs, and writes nothing."""
        self._origins = provenance.origins(plan)
        self._merge(plan, rerun)

    def open(self, plan: Plan, rerun: Collection[str] = ()) -> None:
        """Makes the folder ready for `plan`, removing the runs of the methods in `rerun`.

        Raises an `InputError`, and changes nothing, if other runs do not fit the plan.
        """
        self.check(plan, rerun)  # Refuses before the first write, the lock included.
        try:
            (self.path / "locks").mkdir(parents=True, exist_ok=True)
            with self._claims.exclusive():
                origins, doomed = self._merge(plan, rerun)
                self._remove(doomed)
                manifest = Manifest(
                    format=FORMAT,
                    versions=library_versions(),
                    methods=origins,
                    planned=self._planned(plan, doomed),
                )
                storage.write_if_changed(self.path / MANIFEST, manifest.model_dump_json(indent=1))
                resolved = yaml.safe_dump(
                    plan.config.resolved(), sort_keys=False, default_flow_style=None
                )
                storage.write_if_changed(self.path / "config.yaml", resolved)
                if not (self.path / ".gitignore").exists():
                    storage.write_atomically(self.path / ".gitignore", _IGNORED)
            if doomed:  # The tables must not outlive the runs in them, even after a kill.
                self.rebuild_tables()
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error}. Change --workdir.") from None

    def follow(self, plan: Plan) -> None:
        """In place of `open`, once another process of the same job has called that."""
        self._origins = provenance.origins(plan)
        if not (self.path / MANIFEST).exists():
            raise InputError(
                f"{self.path} is not the folder that process 0 writes to. Give a --workdir that "
                "all hosts share, or one on gs://."
            )

    def folder(self, run: RunId) -> Path:
        return folders.run_folder(self.path, *run)

    def is_finished(self, run: RunId) -> bool:
        return (self.folder(run) / RESULT).exists()

    def take_over(self, runs: Iterable[RunId]) -> None:
        """Tells any earlier start of a scheduled job that these runs are no longer its own."""
        self._claims.take_over(runs)

    @contextlib.contextmanager
    def claim(self, run: RunId, wait: float = 0) -> Iterator[bool]:
        """Yields whether this thread now holds the run, after waiting up to `wait` seconds."""
        with self._claims.hold(run, wait) as held:
            if held:
                self._confirm(run.label)
            yield held

    def _confirm(self, label: str) -> None:
        # Under the folder's lock, so that a rerun sees our claim or we its manifest.
        with self._claims.exclusive():
            try:
                both = ((self.path / MANIFEST).read_bytes(), self._origins[label])
            except FileNotFoundError:
                raise InputError(
                    f"{self.path / MANIFEST} was removed during training. Restore it, or train "
                    "again in another --workdir."
                ) from None
            # It grows with the runs, so parsing it for each would take quadratic time.
            if both == self._confirmed.get(label):
                return
            stored = self._manifest().methods.get(label)
        if stored is None or provenance.difference(stored, self._origins[label]):
            raise InputError(
                f"Another process has given {label!r} a different config in {self.path}. Use a "
                "--workdir of your own."
            )
        self._confirmed[label] = both

    def checkpoints(self, run: RunId) -> Path:
        return self.folder(run) / "checkpoints"

    def before_checkpoint(self, run: RunId) -> None:
        self._claims.check(run)
        storage.make_private(self.checkpoints(run))  # They hold each row's weight.

    def finish(self, run: RunId, outputs: Outputs) -> None:
        """Writes a claimed run's files, and last the one that marks it as finished."""
        self._claims.check(run)
        if outputs.private:
            _write_files(self._private_folder(run), outputs.private, mode=0o600)
        _write_files(self.folder(run), {**outputs.files, RESULT: outputs.result.model_dump_json()})

    def results(self) -> list[Result]:
        """Of every finished run, in the order in which methods and settings were first planned."""
        return list(folders.read_results(self.path, self._manifest()).values())

    def rebuild_tables(self) -> list[Result]:
        """Writes results.csv, groups.csv and report.html from the finished runs; returns those."""
        with self._claims.exclusive():
            while True:
                overtaken = self._claims.begin_rebuild()
                stored = folders.read_workdir(self.path)
                results = list(stored.results.values())
                storage.write_atomically(self.path / "results.csv", results_csv(results))
                storage.write_atomically(self.path / "groups.csv", groups_csv(results))
                storage.write_atomically(self.path / PAGE, page.render(merge.merge([stored])).html)
                # Without a lock, we may have overwritten the fuller tables of another task.
                if not overtaken() or self._finished() == stored.results.keys():
                    return results

    def _finished(self) -> set[Path]:
        return set(folders.finished_runs(self.path, self._manifest()))

    def _private_folder(self, run: RunId) -> Path:
        private = self.path / "private"
        storage.make_private(private)
        # The work directory's own file is not ours if the user had one there first.
        storage.write_if_changed(private / ".gitignore", "*\n")
        return private / self.folder(run).relative_to(self.path / "runs")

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
            before = kept.get(label, origin)
            merged[label] = origin | {key: before.get(key, {}) | origin[key] for key in _GROWING}
        return merged, doomed

    def _remove(self, labels: Collection[str]) -> None:
        self._claims.withdraw(labels)
        for label in labels:
            # In this order, no kill leaves a finished run without its model or its rows.
            for result in (self.path / "runs" / label).glob(f"*/*/{RESULT}"):
                result.unlink()
            storage.remove_atomically(self.path / "runs" / label)
            storage.remove_atomically(self.path / "private" / label)


def _write_files(folder: Path, files: Mapping[str, bytes | str], mode: int = 0o666) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    storage.sweep(folder)
    for name, content in files.items():
        storage.write_atomically(folder / name, content, mode)
