"""The tutorial's commands, run as they are printed but for a shorter training."""

import importlib
import shlex

import pandas as pd

from tests.helpers import results
from tests.test_docs import blocks

PAGE = "docs/tutorial.md"
TRAIN = "{epochs: 2, batch_size: 1000, learning_rate: 0.03}"
SHORTER = {"fairjax.main": ["--config.seeds=1", "--config.model=linear", f"--config.train={TRAIN}"]}


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks(PAGE, "python")[0], {})
    for line in "".join(blocks(PAGE, "sh")).replace("\\\n", "").splitlines():
        _, _, module, *words = shlex.split(line)
        assert importlib.import_module(module).main(words + SHORTER.get(module, [])) == 0, line

    # The first audit and the summary of the table do not depend on training.
    printed = " ".join(capsys.readouterr().out.split())
    for line in "".join(blocks(PAGE, "text")[:2]).splitlines():
        assert " ".join(line.split()) in printed
    gaps = results(tmp_path / "runs/cases").set_index("method").dp_gap
    assert gaps["iffair_iterated"] < gaps["erm"] / 2
    new, scored = (pd.read_csv(name, sep=";") for name in ("next_month.csv", "scored.csv"))
    pd.testing.assert_frame_equal(scored[list(new)], new)
    assert (scored.prediction == scored.high_income).mean() > 0.8
