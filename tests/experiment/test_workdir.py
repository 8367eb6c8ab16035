import dataclasses
import json

import pandas as pd
import pytest

from fairjax.errors import InputError
from fairjax.experiment import Workdir
from fairjax.methods import METHODS
from tests.helpers import config_for, contents, loans, plan_for, results, run
from tests.reporting.workdirs import Parsed


@pytest.fixture
def config(tmp_path):
    config = config_for(tmp_path, sweep={"train.weight_decay": [0]})
    run(config, tmp_path / "w")
    return config


def test_additions_train_only_what_is_new(tmp_path, config):
    before = contents(tmp_path / "w/runs")
    more = config | {
        "seeds": 2,
        "methods": ["erm", "dynamic", "class_balanced"],
        "sweep": {"train.weight_decay": [0, 0.1]},
    }
    run(more, tmp_path / "w")
    assert before.items() < contents(tmp_path / "w/runs").items()  # Timings would differ.
    run(more, tmp_path / "fresh")
    assert len(results(tmp_path / "w")) == 12
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "fresh"))


def test_a_finished_run_keeps_only_its_selected_model(tmp_path):
    run(config_for(tmp_path, methods=["erm"]), tmp_path / "w", checkpoint_seconds=0)
    names = {path.name for path in (tmp_path / "w/runs/erm/default/seed-0").iterdir()}
    assert names == {"result.json", "log.csv", "model.json", "model.npz"}


def refused(config, folder, message, **options):
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        run(config, folder, **options)
    assert contents(folder) == before


@pytest.mark.parametrize("methods", [["erm", "dynamic"], ["class_balanced"]])
def test_a_changed_config_or_file_is_refused(tmp_path, config, methods):
    config |= {"methods": methods}
    longer = config | {"train": config["train"] | {"epochs": 7}}
    refused(longer, tmp_path / "w", "train.epochs was 6 and is now 7.*--rerun erm --rerun dynamic")
    loans(seed=1).to_csv(tmp_path / "loans.csv", index=False)
    refused(config, tmp_path / "w", "data file have changed")


def test_a_moved_file_is_the_same_file(tmp_path, config):
    before = contents(tmp_path / "w/runs")
    config["data"]["path"] = str((tmp_path / "loans.csv").rename(tmp_path / "moved.csv"))
    run(config, tmp_path / "w")
    assert contents(tmp_path / "w/runs") == before


def test_edited_method_code_is_refused(tmp_path, config, monkeypatch):
    edited = dataclasses.replace(METHODS["erm"], builds_on=(refused,))
    monkeypatch.setitem(METHODS, "erm", edited)
    refused(config, tmp_path / "w", "code of method 'erm' has been edited")


def test_rerun_redoes_only_the_method_named(tmp_path, config):
    before = contents(tmp_path / "w/runs/erm")
    config["methods"] = ["erm", {"name": "dynamic", "warmup": 2}]
    refused(config, tmp_path / "w", "warmup was None and is now 2")
    refused(config, tmp_path / "w", "warmup was None", rerun=["erm"])
    refused(config, tmp_path / "w", "Did you mean 'dynamic'", rerun=["dynamo"])
    run(config, tmp_path / "w", rerun=["dynamic"])
    run(config, tmp_path / "fresh")
    assert contents(tmp_path / "w/runs/erm") == before
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "fresh"))


def test_someone_elses_files_are_never_overwritten(tmp_path):
    config = config_for(tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    refused(config, tmp_path, "would overwrite 'results.csv'")


def test_a_later_format_is_refused(tmp_path, config):
    (tmp_path / "w/fairjax.json").write_text(json.dumps({"format": 99}))
    refused(config, tmp_path / "w", "Upgrade fairjax")


@pytest.mark.parametrize("name", ["fairjax.json", "runs/erm/*/seed-0/result.json"])
def test_a_damaged_file_is_named(tmp_path, config, name):
    (file,) = (tmp_path / "w").glob(name)
    file.write_text("{}")
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        run(config, tmp_path / "w")


def test_discarded_runs_leave_the_tables_at_once(tmp_path, config):
    Workdir(tmp_path / "w").open(plan_for(config), rerun=["erm"])
    assert results(tmp_path / "w").method.tolist() == ["dynamic"]


def test_a_claimed_run_can_be_neither_claimed_nor_removed(tmp_path, config):
    plan, ours, theirs = plan_for(config), Workdir(tmp_path / "w"), Workdir(tmp_path / "w")
    ours.open(plan)
    theirs.open(plan)
    with ours.claim(plan.runs[0].id) as first, theirs.claim(plan.runs[0].id) as second:
        assert (first, second) == (True, False)
        refused(config, tmp_path / "w", "another process is training", rerun=["erm"])
    theirs.open(plan_for(config | {"model": "linear"}), rerun=["erm", "dynamic"])
    with pytest.raises(InputError, match="different config"), ours.claim(plan.runs[0].id):
        pass


def test_a_manifest_that_goes_during_training_is_named(tmp_path, config):
    plan, workdir = plan_for(config), Workdir(tmp_path / "w")
    workdir.open(plan)
    (tmp_path / "w/fairjax.json").unlink()
    with pytest.raises(InputError, match="json was removed"), workdir.claim(plan.runs[0].id):
        pass


def test_the_page_follows_the_runs(tmp_path, config):
    page = (tmp_path / "w/report.html").read_text("utf-8")
    assert "No planned run is missing" in page
    for accuracy in results(tmp_path / "w").accuracy:
        assert f"<td>{100 * accuracy:.1f}</td>" in page
    for title in ("Losses in training", "Majority against minority weights"):
        assert title in page

    workdir = Workdir(tmp_path / "w")
    workdir.open(plan_for(config | {"seeds": 3}))
    workdir.open(plan_for(config), rerun=["erm"])
    page = (tmp_path / "w/report.html").read_text("utf-8")
    assert "<li>erm at train.weight_decay=0, seed 0</li>" in page
    assert "<li>dynamic at train.weight_decay=0, seeds 1, 2</li>" in page


def test_text_stays_text_in_the_csv_files_and_the_page(tmp_path):
    frame = loans().replace({"sex": {"f": "=1+1", "m": "<b>"}}).rename(columns={"sex": "50%_x"})
    run(config_for(tmp_path, frame, {"sensitive": ["50%_x"]}, methods=["erm"]), tmp_path / "w")
    groups = pd.read_csv(tmp_path / "w/groups.csv")
    assert {*groups.group, *groups.attribute} == {"'=1+1", "<b>", "50%_x"}
    assert {"=1+1", "<b>", "By 50%_x"} <= set(
        Parsed((tmp_path / "w/report.html").read_text("utf-8")).texts
    )
