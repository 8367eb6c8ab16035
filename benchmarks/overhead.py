"""What `dynamic` costs beyond ERM, and one refresh beside one bare forward pass.

python -m benchmarks.overhead
"""

import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks.common import interleaved, plan_of, prepare, write_large_table
from fairjax import weights
from fairjax.engine import Reweighting, programs
from fairjax.engine.launcher import compile_once
from fairjax.engine.stepper import Stepper

METHODS = ["erm", "dynamic", {"name": "dynamic", "label": "recorded", "refresh": "recorded"}]


def single_passes(plan, splits):
    """A forward pass over the training rows, and each kind of refresh, as the engine runs them."""
    recipe, rows = plan.runs[0].recipe, len(splits.train.labels)

    def stepper(refresh):
        rule = Reweighting(weights.update, weights.init(rows), refresh=refresh)
        return Stepper(splits, recipe.model, recipe.train, 0, plan.mesh, np.ones(rows), rule)

    exact, recorded = stepper("exact"), stepper("recorded")
    model = exact.predictor(exact.initial.params, 0)
    arguments = (
        splits.features,
        model.params,
        model.buffers,
        jax.device_put(splits.train.positions),
    )
    scoring = (model.network, programs.Network.apply)
    forward = compile_once(programs.score, scoring, exact.target, *arguments)
    shuffled = jax.device_put(np.random.default_rng(0).permutation(rows).astype(np.int32))
    state = recorded.initial._replace(recorded=recorded.initial.recorded._replace(order=shuffled))
    return {
        "forward": lambda: jax.block_until_ready(forward(*arguments)),
        "exact": lambda: jax.block_until_ready(exact.refresh(exact.initial, 0)),
        "recorded": lambda: jax.block_until_ready(recorded.refresh(state, 0)),
    }


def compare(name, data, rounds):
    plan = plan_of(data=data, methods=METHODS, seeds=1)
    prepared = {run.id.label: prepare(plan, run) for run in plan.runs}
    fits = interleaved({label: fit for label, (fit, _) in prepared.items()}, rounds)
    passes = interleaved(single_passes(plan, prepared["erm"][1]), 10 * rounds)
    cells = [
        f"{fits['erm']:.3g}",
        *(f"{fits[label] / fits['erm']:.3f}" for label in ("dynamic", "recorded")),
        *(f"{1e3 * seconds:.3g}" for seconds in passes.values()),
    ]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    print(
        "| Data | ERM, s | exact / ERM | recorded / ERM | Forward, ms | exact, ms | recorded, ms |"
    )
    compare("COMPAS", "compas", rounds=500)
    compare("Adult", "adult", rounds=80)
    with tempfile.TemporaryDirectory() as folder:
        compare("A million rows", write_large_table(Path(folder, "million.parquet")), rounds=7)
