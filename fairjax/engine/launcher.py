"""Compiles each program once, and lets concurrent runs share the devices."""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from fairjax.engine.mesh import on_cpu, replicated
from fairjax.influence import full_precision

Program = Callable[..., Any]

_compiled: dict[Hashable, Future[Program]] = {}
_compiling: set[Future[Program]] = set()

_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
# XLA's CPU back end splits a gather from a large table over threads even when the batch is tiny,
# and then spends longer on the hand-over than on the rows.
_SMALL_CPU_OPTIONS = _CPU_OPTIONS | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


class Target(NamedTuple):
    """What a program is compiled for."""

    mesh: Mesh
    is_small: bool = False  # Each operation takes microseconds.
    is_brief: bool = False  # It runs once, and for less time than optimising it would take.
    outputs: jax.sharding.Sharding | None = None  # By default they are replicated.

    @property
    def compiler_options(self) -> dict[str, Any]:
        if not on_cpu(self.mesh):
            return {}
        if self.is_brief:
            return {"xla_backend_optimization_level": 0}
        return _SMALL_CPU_OPTIONS if self.is_small else _CPU_OPTIONS


def compile_once(function: Program, spec: Hashable, target: Target, *args: Any) -> Program:
    """`function(spec, ...)`, compiled for arguments like `args`.

    Compiling ahead of the first call keeps that time out of a run's `train_seconds`.
    """
    leaves, structure = jax.tree.flatten(args)
    key = (function, spec, target, structure, *((leaf.shape, leaf.dtype) for leaf in leaves))
    mine: Future[Program] = Future()
    # `setdefault` is atomic: one thread compiles, and those that need the same program wait.
    if (program := _compiled.setdefault(key, mine)) is mine:
        _compiling.add(mine)
        try:
            everywhere = replicated(target.mesh)
            jitted = jax.jit(function, static_argnums=0, out_shardings=target.outputs or everywhere)
            shapes = [_abstract(leaf, everywhere) for leaf in leaves]
            with full_precision(target.mesh):  # So that a model decides alike on any device.
                lowered = jitted.lower(spec, *jax.tree.unflatten(structure, shapes))
            mine.set_result(lowered.compile(target.compiler_options))
        except BaseException as error:
            del _compiled[key]
            mine.set_exception(error)
        _compiling.remove(mine)
    return program.result()


def _abstract(array: Any, otherwise: jax.sharding.Sharding) -> jax.ShapeDtypeStruct:
    """An array that is on a mesh stays where it is."""
    placed = isinstance(sharding := getattr(array, "sharding", None), jax.NamedSharding)
    return jax.ShapeDtypeStruct(
        array.shape, array.dtype, sharding=sharding if placed else otherwise
    )


def await_compilations() -> None:
    """Waits for other threads' compilations, which would slow this one and count as its time."""
    for program in _compiling.copy():
        program.exception()


class Launcher:
    """Runs the epochs of fits that are in progress on several threads.

    With one lane, each thread launches its own epochs, which is what keeps a CPU's cores busy.
    An accelerator runs one small kernel after another however many threads feed it. So with more
    lanes, threads wait for each other, and epochs of the same shape run as one `vmap`.
    """

    def __init__(self, mesh: Mesh, lanes: int = 1) -> None:
        self.mesh, self.lanes = mesh, lanes
        self._lock = threading.Lock()
        self._members = 0
        self._waiting: list[tuple[Program, Any, tuple[Any, ...], Future[Any]]] = []

    @contextlib.contextmanager
    def epochs(
        self, function: Program, spec: Hashable, target: Target, shared: Any, *own: Any
    ) -> Iterator[Program]:
        """Compiles `function(spec, shared, *own)`, and yields it as a function of `*own`."""
        if self.lanes == 1:
            yield functools.partial(compile_once(function, spec, target, shared, *own), shared)
            return
        program = compile_once(_in_lanes, (function, spec), target, shared, [own] * self.lanes)
        self._count_members(+1)
        try:
            yield functools.partial(self._call, program, shared)
        finally:
            self._count_members(-1)

    def _count_members(self, change: int) -> None:
        with self._lock:
            self._members += change
            self._launch_if_all_wait()

    def _call(self, program: Program, shared: Any, *own: Any) -> Any:
        result: Future[Any] = Future()
        with self._lock:
            self._waiting.append((program, shared, own, result))
            self._launch_if_all_wait()
        return result.result()

    def _launch_if_all_wait(self) -> None:
        if len(self._waiting) < self._members:
            return
        while self._waiting:
            program, shared, *_ = self._waiting[0]
            alike = [call for call in self._waiting if call[0] is program and call[1] is shared]
            calls = {call[3]: call[2] for call in alike[: self.lanes]}
            self._waiting = [call for call in self._waiting if call[3] not in calls]
            # Spare lanes repeat a call, so that the shape, and with it the rounding, is fixed.
            lanes = (list(calls.values()) * self.lanes)[: self.lanes]
            try:
                for result, output in zip(calls, program(shared, lanes), strict=False):
                    result.set_result(output)
            except Exception as error:
                for result in calls:
                    result.set_exception(error)


def _in_lanes(inner: tuple[Program, Hashable], shared: Any, lanes: list[Any]) -> list[Any]:
    function, spec = inner
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *lanes)
    outputs = jax.vmap(lambda own: function(spec, shared, *own))(stacked)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], outputs) for i in range(len(lanes))]
