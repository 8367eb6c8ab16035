import json
import shutil

import pytest

from fairjax.reporting import tables
from tests.reporting.workdirs import add_run, merged, page_of


def accuracies(*paths):
    table = tables.summarize(merged(*paths).rows, ["accuracy"]).tables[0]
    return [line.cells for line in table.lines]


@pytest.fixture
def a(tmp_path):
    add_run(tmp_path / "a", metrics={"accuracy": 0.6}, recipe={"train.epochs": 5})
    return tmp_path / "a"


def test_seeds_of_one_recipe_are_pooled(a, tmp_path):
    add_run(tmp_path / "b", seed=1, metrics={"accuracy": 0.8}, recipe={"train.epochs": 5})
    assert accuracies(a, tmp_path / "b") == [["erm", "70.0 ± 10.0"]]


def test_a_copied_run_counts_once(a, tmp_path):
    b = shutil.copytree(a, tmp_path / "b")
    assert accuracies(a, b) == [["erm", "60.0"]]
    assert merged(a, b).remarks == ["erm: left out 1 repeated run."]


@pytest.mark.parametrize(
    ("seed", "epochs", "reason"), [(1, 9, "train.epochs is 5 and 9"), (0, 5, "other results")]
)
def test_runs_that_differ_are_shown_apart(a, tmp_path, seed, epochs, reason):
    add_run(tmp_path / "b", seed=seed, metrics={"accuracy": 0.8}, recipe={"train.epochs": epochs})
    assert accuracies(a, tmp_path / "b") == [["erm (a)", "60.0"], ["erm (b)", "80.0"]]
    (remark,) = merged(a, tmp_path / "b").remarks
    assert reason in remark


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        ({"name": "adult", "sha256": "b" * 64}, ["data.name=table", "data.name=adult"]),
        ({"sha256": "b" * 64}, ["data.sha256=aaaaaaaa", "data.sha256=bbbbbbbb"]),
    ],
)
def test_other_data_becomes_another_setting(a, tmp_path, data, settings):
    add_run(tmp_path / "b", seed=1, data=data, recipe={"train.epochs": 5})
    assert accuracies(a, tmp_path / "b") == [
        ["erm", settings[0], "60.0"],
        ["erm", settings[1], "70.0"],
    ]
    assert sum(name.startswith("frontier") for name in page_of(a, tmp_path / "b").plots) == 2


def test_one_swept_path_with_two_files_gives_two_settings(tmp_path):
    for name in "ab":
        data = {"data": {"frozen": f"the file {name}"}}
        file = add_run(tmp_path / name, point={"data.frozen": "w.npz"}) / "result.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | data))
    assert [cells[1] for cells in accuracies(tmp_path / "a", tmp_path / "b")] == [
        "data.frozen=the file a",
        "data.frozen=the file b",
    ]


def test_directories_of_one_name_are_told_apart(a, tmp_path):
    add_run(tmp_path / "other/a")
    assert [cells[0] for cells in accuracies(a, tmp_path / "other/a")] == [
        f"erm ({tmp_path.name}/a)",
        "erm (other/a)",
    ]


def test_a_method_is_compared_with_the_erm_beside_it(a, tmp_path):
    add_run(tmp_path / "b", metrics={"accuracy": 0.8})
    add_run(tmp_path / "b", "dynamic", metrics={"accuracy": 0.75})
    assert accuracies(a, tmp_path / "b")[-1] == ["vs erm (b)", "-5.0"]


def test_a_run_is_missing_unless_another_directory_has_it(a, tmp_path):
    for seed in (1, 2):
        add_run(a, seed=seed, finished=False)
    assert merged(a).missing == ["erm, seeds 1, 2"]
    add_run(tmp_path / "b", seed=1, recipe={"train.epochs": 5})
    add_run(tmp_path / "c", seed=2, recipe={"train.epochs": 5}, data={"sha256": "b" * 64})
    assert merged(a, tmp_path / "b", tmp_path / "c").missing == ["erm in a, seed 2"]
    assert "erm, seeds 1, 2" in page_of(a).html
