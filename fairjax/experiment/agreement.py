"""Checks that a job's processes were given the same work, and opens one folder for them."""

from collections.abc import Collection, Mapping
from typing import Any

from fairjax.engine import Peers
from fairjax.engine.feed import is_fed
from fairjax.errors import InputError
from fairjax.experiment import provenance
from fairjax.experiment.plan import Plan
from fairjax.experiment.workdir import Workdir, library_versions


def check_alike(plan: Plan, flags: Mapping[str, Any]) -> None:
    """`flags` are those of the command that must be alike too. A difference could be a hang."""
    if not plan.mesh.is_multi_process:
        return
    first, *others = Peers(plan.mesh).gather(_describe(plan) | dict(flags))
    for number, other in enumerate(others, 1):
        if found := _difference(first, other):
            raise InputError(
                f"Process {number} differs from process 0: {found}. Start all with the same "
                "command, files and environment."
            )


def open_together(workdir: Workdir, plan: Plan, rerun: Collection[str]) -> None:
    peers = Peers(plan.mesh)
    peers.leader(lambda: workdir.open(plan, rerun))
    peers.each(lambda: None if peers.leads else workdir.follow(plan))


def _describe(plan: Plan) -> dict[str, Any]:
    devices = plan.mesh.local_devices
    return {
        "the list of methods": [entry.label for entry in plan.config.methods],
        "origins": provenance.origins(plan),
        "the list of seeds": list(plan.config.seeds),
        "the sweep": list(dict.fromkeys(run.id.setting for run in plan.runs)),
        "streaming": [is_fed(table.features) for table in plan.tables],
        "the hardware": f"{len(devices)} x {devices[0].device_kind}",
        **library_versions(),
    }


def _difference(first: dict[str, Any], other: dict[str, Any]) -> str | None:
    for key in first:
        if key != "origins" and first[key] != other[key]:
            return f"{key} is {other[key]}, and not {first[key]}"
    for label, origin in first["origins"].items():
        if found := provenance.difference(origin, other["origins"][label]):
            return f"for {label!r}, {found}"
    return None
