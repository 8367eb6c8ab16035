"""Each interface as a whole process, from start to exit."""

import functools
import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.speed.rivals import RIVALS, STACKED
from benchmarks.speed.tables import SHAPES
from benchmarks.speed.timing import CORES, Ratio, interleaved, once, python

COMPAS = Path(__file__).parents[2] / "fairjax/data/packaged/compas.csv.gz"
_LONG = 10  # Seconds. A peer that takes longer is timed once.
_ESTIMATORS = ("fair_classifier", "pipeline")


def script(*arguments, **environment):
    return functools.partial(python, "-m", "benchmarks.speed.scripts", *arguments, **environment)


def command(name, *arguments):
    return functools.partial(python, "-m", f"fairjax.{name}", *arguments)


def compare(job, input, ours, others, compiles=True):
    """The first turn fills an empty cache, and drops the peers that are plainly not the fastest."""
    with tempfile.TemporaryDirectory() as cache:
        ours = functools.partial(ours, FAIRJAX_CACHE_DIR=cache)
        cold, first = once(ours), {name: once(other) for name, other in others.items()}
        if (least := min(first.values())) > _LONG:
            seconds = {"fairjax": once(ours)} | first
        else:
            near = {name: others[name] for name in others if first[name] < 1.5 * least}
            seconds = interleaved({"fairjax": ours} | near, rounds=3, warm_up=False)
    return Ratio(job, input, seconds.pop("fairjax"), seconds, cold if compiles else None)


def start_up():
    bare, parser = "pass", "import argparse; argparse.ArgumentParser().print_help()"
    jobs = {"`import fairjax`": (("-c", "import fairjax"), "Bare Python", bare)}
    for name in ("main", "predict", "audit", "report"):
        jobs[f"`{name} --help`"] = (("-m", f"fairjax.{name}", "--help"), "Bare argparse", parser)
    for job, (ours, floor, code) in jobs.items():
        pair = {job: ours, floor: ("-c", code)}
        seconds = interleaved({k: functools.partial(python, *v) for k, v in pair.items()}, 9)
        yield Ratio(job, "", seconds.pop(job), seconds)


def train(input, workdir, config, peers, columns, batch_size=128, seeds=1, rates=(0.001,)):
    """`erm` and `dynamic`, beside two plain models for each seed and rate."""
    config = config | {"methods": ["erm", "dynamic"], "seeds": seeds}
    config |= {"train": {"batch_size": batch_size}}
    config |= {"sweep": {"train.learning_rate": rates}} if len(rates) > 1 else {}
    (file := workdir.with_suffix(".yaml")).write_text(json.dumps(config))

    def ours(**environment):
        shutil.rmtree(workdir, ignore_errors=True)
        command("main", "--config", file, "--workdir", workdir)(**environment)

    job = (*columns, batch_size, seeds, CORES, *rates * 2)
    others = {name: script("train", name, *job, OMP_NUM_THREADS="1") for name in peers}
    return compare(f"`main`, {2 * seeds * len(rates)} runs", input, ours, others)


def on_compas(folder):
    job = ("COMPAS", folder / "work", {"data": "compas"}, [*RIVALS, STACKED])
    for rates in ([0.001], [step / 5000 for step in range(1, 11)]):
        yield train(*job, (COMPAS, "two_year_recid", "race sex"), seeds=10, rates=rates)
        ours = command("report", folder / "work", "--output", folder / "report")
        others = {"pandas, no plots": script("report", folder / "work", folder / "page.html")}
        yield compare("`report`", f"{20 * len(rates)} runs", ours, others, compiles=False)


def on_shape(name, folder):
    shape, file, workdir = SHAPES[name], folder / "table.csv", folder / "work"
    config, columns = {"data": shape.write(file)}, (file, "y", "group")
    # Compiled PyTorch takes seconds to start, and each new shape takes it half a minute.
    peers = ["scikit-learn", STACKED if shape.classes == 2 else "PyTorch, eager"]
    yield train(name, workdir, config, peers, columns, shape.batch_size)
    if name in ("Small", "Tall", "Wide", "Categories"):
        ours, theirs = (script(fit, file, shape.batch_size) for fit in _ESTIMATORS)
        yield compare("`FairClassifier`", name, ours, {"scikit-learn": theirs})
    if "batches" in name:
        return

    scored, model = folder / "scored.csv", folder / "model.pickle"
    files = ("--input", file, "--output", scored)
    ours = command("predict", "--workdir", workdir, "--method", "erm", *files)
    script("save", file, model)()
    theirs = script("predict", model, file, folder / "theirs.csv")
    yield compare("`predict`", name, ours, {"scikit-learn": theirs})
    if name in ("Small", "Tall", "Groups"):
        columns = ("--label", "y", "--sensitive", "group", "--output", folder / "audit.csv")
        ours = command("audit", "--input", scored, *columns)
        others = {"fairlearn, no intervals": script("metric_frame", scored)}
        yield compare("`audit`", name, ours, others, compiles=False)


def ratios(wanted):
    if wanted("Start-up"):
        yield from start_up()
    for name in filter(wanted, ["COMPAS", *SHAPES]):
        with tempfile.TemporaryDirectory() as folder:
            yield from on_compas(Path(folder)) if name == "COMPAS" else on_shape(name, Path(folder))
