"""The tutorial's commands, run as they are printed but for a shorter training."""

import pandas as pd

from tests.helpers import results
from tests.manual import Reader, blocks

PAGE = "docs/tutorial.md"
TRAIN = "{epochs: 2, batch_size: 1000, learning_rate: 0.03}"
SHORTER = [
    "--config.seeds=2",
    "--config.model=linear",
    f"--config.train={TRAIN}",
    "--devices-per-run=all",
]


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = blocks(PAGE, "text")[4]  # Of scored.csv, which is not printed.
    reader = Reader(None, SHORTER).follow(PAGE, but=rows)
    assert not any(reader.statuses)

    # The first audit and the summary of the table do not depend on training.
    printed = " ".join(reader.printed.split())
    for line in "".join(blocks(PAGE, "text")[:2]).splitlines():
        assert " ".join(line.split()) in printed
    gaps = results(tmp_path / "runs/cases").groupby("method").dp_gap.mean()
    assert gaps["iffair_iterated"] < gaps["erm"] / 2
    new, scored = (pd.read_csv(name, sep=";") for name in ("next_month.csv", "scored.csv"))
    pd.testing.assert_frame_equal(scored[list(new)], new)
    assert (scored.prediction == scored.high_income).mean() > 0.8
    first, last = rows.splitlines()[0].split(";…;")
    assert first.split(";") + last.split(";") == [*scored.columns[:3], *scored.columns[-4:]]
