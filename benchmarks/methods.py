"""Each method's training time as a multiple of ERM's, beside what its arithmetic alone would take.

python -m benchmarks.methods [adult | frozen | pixels] [METHOD ...]

The arithmetic is a sum of parts that are timed apart from the method's own loss or rule: plain fits
of its networks, its passes over the training rows, and its calls of a library's estimator.
"""

import dataclasses
import sys

from benchmarks.common import interleaved, plan_of, trainer_of
from fairjax.allocator import reuse_freed_memory
from fairjax.errors import InputError
from fairjax.methods import METHODS
from fairjax.methods.two_models.bpa import find_clusters
from fairjax.models import Linear, Mlp

CASES = {
    "adult": {"data": {"name": "adult", "sensitive": ["sex"]}},
    "frozen": {"data": {"name": "utkface", "frozen": True, "image_size": 128}},
    "pixels": {"data": {"name": "colored_digits"}, "model": "cnn", "train": {"epochs": 6}},
}
ROUNDS = 5


def parts_of(trainer):
    """Jobs that time the parts."""
    model, rows = trainer.fit().predictor, trainer.data.train
    parts = {
        "network": trainer.fit,
        "pass": lambda: trainer.score(model, rows),
        "k-means": lambda: find_clusters(trainer, model, 4),
    }
    if trainer.model.reads_images:
        return parts
    # As many products as GrowNet's 15 learners of 16 by 16.
    others = {"linear": Linear(), "ensemble": Mlp(hidden=(240, 32))}
    return parts | {name: trainer.using(model=other).fit for name, other in others.items()}


def arithmetic(run, fit):
    """How many of each part a method needs beside its first stage and its estimators."""
    options, epochs = run.recipe.options, len(fit.log)
    refreshes = sum("refresh_error_share" in entry for entry in fit.log)
    networks = {
        "lff": {"network": 2},
        "dfa": {"network": 2},
        "arl": {"network": 1, "linear": 1},
        "grownet": {"ensemble": 1},
        "bpa_dynamic": {"network": 1, "k-means": epochs - 1},
    }.get(run.method, {"network": bool(epochs)})
    return networks | {"pass": refreshes * (getattr(options, "refresh", None) == "exact")}


def compare(case, names):
    jobs, needs, own_seconds = {}, {}, {}
    for name in dict.fromkeys(["erm", *names]):
        try:
            plan = plan_of(**CASES[case], methods=[name], seeds=[100])
        except InputError:
            continue  # The method does not take such data.
        run, (trainer, _) = plan.runs[0], trainer_of(plan, plan.runs[0])
        if name == "erm":
            jobs |= parts_of(trainer)

        def job(run=run, trainer=trainer):
            trainer = dataclasses.replace(trainer, other_seconds=[])
            fit = METHODS[run.method].train(run.recipe.options, trainer.data, trainer)
            own_seconds.setdefault(run.method, []).append(sum(trainer.other_seconds))
            # Newton's method has no fixed number of steps to count.
            needs[run.method] = None if run.recipe.train.refit_head else arithmetic(run, fit)

        jobs[name] = job
    seconds = interleaved(jobs, ROUNDS)
    erm = seconds["erm"]
    print(f"{case}: ERM takes {erm:.3g} s\n| Method | Time / ERM's | Arithmetic / ERM's | Ratio |")
    for name, parts in needs.items():
        cells = [seconds[name] / erm]
        if parts is not None:
            others = sorted(own_seconds[name][1:])[ROUNDS // 2]
            floor = others + sum(count * seconds.get(part, 0) for part, count in parts.items())
            cells += [floor / erm, seconds[name] / floor]
        print(f"| `{name}` |", *(f"{cell:.2f} |" for cell in cells), flush=True)


if __name__ == "__main__":
    cases = [word for word in sys.argv[1:] if word in CASES] or list(CASES)
    if "pixels" in cases:
        reuse_freed_memory()
    for case in cases:
        compare(case, [word for word in sys.argv[1:] if word not in CASES] or METHODS)
