import itertools
import os
import re

import pytest
import yaml

from fairjax.data import DATA_SETS
from fairjax.errors import InputError
from fairjax.experiment import Config, checks, default_workdir, load_config
from fairjax.experiment.loading import packaged_configs
from tests.helpers import plan_for

# The one config that leaves its data to the command line.
OWN = {"table": {"data.path": str(DATA_SETS["german"]().file), "data.label": "good_credit"}}


def plan(text):
    return plan_for({"data": "german", "methods": ["erm"], "seeds": 1} | yaml.safe_load(text))


@pytest.mark.parametrize("name", packaged_configs())
def test_packaged_configs_are_valid_and_survive_being_resolved(name):
    has_variant = re.search("^(reduced|extends):", packaged_configs()[name].read_text(), re.M)
    for reduced in (False, True) if has_variant or name.startswith("papers/") else (False,):
        config = load_config(name, OWN.get(name), reduced=reduced)
        resolved = config.resolved()
        assert Config.from_dict(resolved).resolved() == resolved
        for entry in config.methods:
            for point in itertools.product(config.settings(entry), config.candidates(entry)):
                recipe = config.recipe(entry, point[0] | point[1])
                checks.check_model(recipe.data, recipe.model, recipe.train.batch_size)


@pytest.mark.parametrize("name", packaged_configs())
def test_packaged_configs_suit_their_data(name):
    config = load_config(name, {"seeds": "1"} | OWN.get(name, {}))
    points = [(entry, point) for entry in config.methods for point in config.settings(entry)]
    sets = {config.recipe(*point).data.name for point in points}
    if not sets <= {"compas", "adult", "german", "colored_digits", "table"}:
        if config.reads_pixels():
            pytest.skip("preparing its images takes minutes")
        if not os.environ.get("FAIRJAX_DATA_DIR"):
            pytest.skip("needs the raw files under FAIRJAX_DATA_DIR")
    assert plan_for(config.resolved()).runs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sedes: 3", "Did you mean 'seeds'"),
        ("train: {epohcs: 3}", "Did you mean 'epochs'"),
        ("train: {epochs: 0}", "epochs cannot be 0"),
        ("train: {learning_rate: .inf}", "learning_rate cannot be inf"),
        ("train: {selection: gap}", "'smallest_gap'"),
        ("train: {threshold: 1.5}", "probability between 0 and 1"),
        ("methods: [dynamci]", "Did you mean 'dynamic'"),
        ("methods: []", "methods cannot be"),
        ("methods: [erm, erm]", "Give one a label"),
        ("methods: [{name: erm, label: ../up}]", "names a folder"),
        ("methods: [{name: erm, refresh: exact}]", "option of 'dynamic'"),
        ("methods: [{name: dynamic, refrsh: exact}]", "Did you mean 'refresh'"),
        ("methods: [{name: erm, epochs: 3}]", "belongs to train"),
        ("methods: [{name: erm, train: {epoch: 3}}]", "Did you mean 'epochs'"),
        ("model: {name: linear, hidden: [3]}", "option of 'mlp'"),
        ("data: {name: compass}", "Did you mean 'compas'"),
        ("data: {name: table, label: y}", "needs the key 'path'"),
        ("data: {path: nowhere.csv, label: y}", "no file nowhere.csv"),
        ("data: {name: german, split: [0.8, 0.2]}", "three shares"),
        ("seeds: 0", "give a count"),
        ("seeds: [1, 1]", "different seeds"),
        ("sweep: {trian.epochs: [1]}", "Did you mean 'train'"),
        ("sweep: {train.epochs: [1, 1]}", "twice"),
        ("sweep: {train.epochs: []}", "at least 1"),
        ("tune: {data.label_noise: [0, 0.1]}", "no section it can vary"),
        ("{seeds: 60000, sweep: {train.epochs: [1, 2]}}", "the limit is"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        plan(text)


def test_an_entry_overrides_the_top_level_and_a_grid_overrides_both():
    runs = plan("""
        model: {hidden: [3]}
        train: {epochs: 2, batch_size: 5, learning_rate: 1e-2}
        sweep: {train.epochs: [7, 8]}
        methods:
          - {name: erm, model: linear, train: {epochs: 3, batch_size: 6}}
          - {name: dynamic, sweep: {pace: [1]}, tune: {per_class: [true, false]}}
    """).runs
    settings = ["train.epochs=7", "train.epochs=8"]
    assert [run.id.setting for run in runs] == settings + [f"pace=1,{s}" for s in settings]
    assert [(run.recipe.train.epochs, run.recipe.train.batch_size) for run in runs[1:3]] == [
        (8, 6),
        (7, 5),
    ]
    assert (runs[0].recipe.model.name, runs[2].recipe.model.hidden) == ("linear", (3,))
    assert runs[0].recipe.train.learning_rate == 0.01
    assert list(runs[2].candidates) == ["per_class=true", "per_class=false"]


def test_overrides_reach_sections_entries_and_grids():
    overrides = {
        "train.threshold.share": "0.2",
        "methods.1.refresh": "recorded",
        "sweep.data.label_noise": "[0, 0.1]",
        "seeds": "3",
    }
    resolved = load_config("compas", overrides).resolved()
    assert resolved["train"]["threshold"] == {"share": 0.2}
    assert resolved["methods"][1]["refresh"] == "recorded"
    assert (resolved["sweep"], resolved["seeds"]) == ({"data.label_noise": [0, 0.1]}, [0, 1, 2])
    with pytest.raises(InputError, match="position from 0 to 3"):
        load_config("compas", {"methods.4.pace": "1"})


def test_a_path_is_relative_to_where_it_was_written(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/my.yaml").write_text("data: {path: a.csv, label: y}\nmethods: [erm]")
    monkeypatch.chdir(tmp_path)
    assert load_config("sub/my.yaml").data["path"] == str(tmp_path / "sub/a.csv")
    assert load_config("sub/my.yaml", {"data.path": "b.csv"}).data["path"] == str(
        tmp_path / "b.csv"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is empty"), ("data: [", "not valid YAML"), ("seeds: 1\nseeds: 2", "line 2.*twice")],
)
def test_bad_yaml_is_named(tmp_path, text, message):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "my.yaml")


def test_each_distinct_config_has_its_own_folder():
    folders = [
        default_workdir("compas", load_config("compas", {"train.epochs": epochs}))
        for epochs in ("30", "31")
    ]
    assert folders[0] == default_workdir("compas", load_config("compas")) != folders[1]
