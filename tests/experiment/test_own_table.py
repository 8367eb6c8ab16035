"""A user's table, from the file to what a run leaves."""

import gzip

import numpy as np
import pandas as pd

from fairjax.data import Categories
from fairjax.experiment import SavedModel
from fairjax.main import main
from tests.data.test_reading import CLEAN, SAVED_AS
from tests.helpers import config_for, contents, loans, model_arrays, results, run


def test_every_way_of_saving_gives_the_same_results_and_model(tmp_path):
    config = config_for(tmp_path, methods=["dynamic"], train={"epochs": 3})
    files = {"clean": CLEAN.encode(), "zipped.gz": gzip.compress(CLEAN.encode())} | SAVED_AS
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        config["data"]["path"] = str(tmp_path / name)
        run(config, folder := tmp_path / "runs" / name)
        clean = tmp_path / "runs/clean"
        pd.testing.assert_frame_equal(results(folder), results(clean), check_exact=True, obj=name)
        np.testing.assert_equal(model_arrays(folder, "dynamic"), model_arrays(clean, "dynamic"))


def test_the_packaged_config_runs_and_keeps_no_planted_name(tmp_path, capfd, monkeypatch):
    frame = loans().assign(
        name=[f"Zofia Unique{row}" for row in range(300)],
        customer=[f"Zofia Repeat{min(row // 3, 90)}" for row in range(300)],
        household=[f"Zofia Family{row // 2}" for row in range(300)],
    )
    frame.loc[7, "region"] = "Zofia Rare"
    frame.to_csv(tmp_path / "loans.csv", index=False)
    monkeypatch.chdir(tmp_path)
    assert main(["--config", "table", "--config.data.label=y"]) == 2
    assert "pass --config.data.path=" in capfd.readouterr().err
    overrides = {
        "data.path": "loans.csv",
        "data.label": "y",
        "data.sensitive": "sex",
        "data.keep_together": "household",
        "methods": "erm",
        "train.epochs": 2,
        "seeds": 1,
    }
    arguments = [f"--config.{key}={value}" for key, value in overrides.items()]
    assert main(["--config", "table", "--workdir", "w", *arguments]) == 0
    printed = "".join(capfd.readouterr())
    assert "region (4 values, 1 rare), customer (91 values, 90 rare)" in printed
    for name, content in (contents(tmp_path / "w") | {"terminal": printed.encode()}).items():
        assert b"zofia" not in content.lower().replace(b"\0", b""), name

    # The model still tells a frequent customer from a rare one, who is like a new one.
    names = ("zofia  REPEAT90", "Zofia Repeat1", "Someone New")
    layout = SavedModel.load("w/runs/erm/default/seed-0").layout
    layout = layout.model_copy(update={"features": layout.features[3:]})
    assert layout.encode({"customer": Categories(np.arange(3), names)}).tolist() == [[1], [0], [0]]
