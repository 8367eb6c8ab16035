"""What `dynamic` costs beyond ERM on tables."""

import tempfile
from pathlib import Path

from benchmarks.common import plan_of, prepare
from benchmarks.speed.tables import SHAPES
from benchmarks.speed.timing import Ratio, interleaved

REFRESHES = ("exact", "recorded")


def compare(name, data, rounds):
    methods = ["erm", *({"name": "dynamic", "label": one, "refresh": one} for one in REFRESHES)]
    plan = plan_of(data=data, methods=methods, seeds=1)
    seconds = interleaved({run.id.label: prepare(plan, run)[0] for run in plan.runs}, rounds)
    for refresh in REFRESHES:
        yield Ratio(f"`dynamic`, `{refresh}`", name, seconds[refresh], {"`erm`": seconds["erm"]})


def ratios(wanted):
    with tempfile.TemporaryDirectory() as folder:
        tall = SHAPES["Tall"].write(Path(folder, "table.parquet"))
        for case in (("COMPAS", "compas", 200), ("Adult", "adult", 20), ("Tall", tall, 5)):
            if wanted(case[0]):
                yield from compare(*case)
