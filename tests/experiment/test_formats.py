"""A work directory of each format, as that format's fairjax left it. See formats/write.py."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from fairjax import predict, report
from fairjax.errors import InputError
from fairjax.methods import METHODS
from fairjax.reporting.records import FORMAT
from tests.helpers import results, run

WORKDIR = Path("w")


@pytest.fixture(params=range(1, FORMAT + 1))
def manifest(request, tmp_path, monkeypatch):
    """Unpacks the folder, and pretends that an upgrade has since changed every method's code."""
    shutil.unpack_archive(Path(__file__).parent / "formats" / f"{request.param}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    manifest = json.loads((WORKDIR / "fairjax.json").read_bytes())
    assert manifest["format"] == request.param
    for name in manifest["methods"]:
        monkeypatch.setitem(vars(METHODS[name]), "code_sha256", "upgraded")
    return manifest


def stored_config():
    return yaml.safe_load(Path("my.yaml").read_bytes())


def assert_keeps_figures(stored):
    """Later versions may add columns."""
    now = results(WORKDIR).set_index(["method", "seed"])
    stored = stored.set_index(["method", "seed"])
    pd.testing.assert_frame_equal(now.loc[stored.index, stored.columns], stored, check_exact=True)


def test_its_figures_are_reported(manifest, capsys):
    assert report.main([str(WORKDIR)]) == 0
    lines = capsys.readouterr().out.splitlines()
    for row in results(WORKDIR).itertuples():
        assert any(row.method in line and f"{100 * row.accuracy:.1f}" in line for line in lines)


def test_its_models_predict_what_they_did(manifest):
    for label in manifest["methods"]:
        files = ["--input=loans.csv", "--output=now.csv"]
        assert predict.main([f"--workdir={WORKDIR}", "--method", label, *files]) == 0
        then = pd.read_csv(f"scored-{label}.csv")
        pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then, atol=1e-5)


def test_changed_methods_gain_no_seed_but_can_join_under_another_label(manifest):
    stored, again = results(WORKDIR), {"name": "erm", "label": "again"}
    with pytest.raises(InputError, match="an upgrade"):
        run(stored_config() | {"seeds": 2}, WORKDIR)
    assert not run(stored_config() | {"methods": [again]}, WORKDIR).failures
    assert len(results(WORKDIR)) == len(stored) + 1
    assert_keeps_figures(stored)


def test_unchanged_methods_gain_a_seed_and_resume_from_their_checkpoint(manifest, monkeypatch):
    for name, origin in manifest["methods"].items():
        monkeypatch.setitem(vars(METHODS[name]), "code_sha256", origin["code_sha256"])
    stored, config, trained = results(WORKDIR), stored_config() | {"seeds": 2}, []
    (history,) = WORKDIR.rglob("history.json")
    done = len(json.loads(history.read_bytes())["log"])
    assert 0 < done < 6

    def note(run, fit, entry):
        trained.append((run.label, run.seed, entry["epoch"]))

    assert not run(config, WORKDIR, on_log=note).failures
    assert len(results(WORKDIR)) == 2 * len(stored)
    assert_keeps_figures(stored)
    assert {seed for _, seed, _ in trained} == {1}
    assert [epoch for label, _, epoch in trained if label == "dynamic"] == [*range(done + 1, 7)]

    run(config | {"methods": ["dynamic"]}, Path("fresh"))
    resumed, whole = (
        pd.read_csv(f"{folder}/runs/dynamic/default/seed-1/log.csv") for folder in ("w", "fresh")
    )
    pd.testing.assert_series_equal(resumed.train_loss, whole.train_loss, atol=1e-4)
