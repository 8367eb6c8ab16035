"""`extends` and `reduced`."""

import pytest

from fairjax.errors import InputError
from fairjax.experiment import load_config

BASE = """
data: {name: compas, sensitive: [race], label_noise: 0.1}
model: {hidden: [9]}
train: {epochs: 50, batch_size: 7}
methods: [erm, dynamic]
sweep: {train.learning_rate: [0.1, 0.2]}
reduced: {seeds: 2, train: {epochs: 5, momentum: 0.5}, model: {hidden: [3]}}
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, base=BASE, overrides=None, reduced=False):
        (tmp_path / "base.yaml").write_text(base)
        (tmp_path / "my.yaml").write_text(text)
        return load_config(tmp_path / "my.yaml", overrides, reduced=reduced)

    return write_and_load


@pytest.mark.parametrize("parent", ["base", "base.yaml"])
def test_sections_merge_and_other_keys_replace(load, parent):
    config = load(f"{{extends: {parent}, train: {{epochs: 9}}, methods: [erm], sweep: {{}}}}")
    assert (config.train, config.model) == ({"epochs": 9, "batch_size": 7}, {"hidden": [9]})
    assert (len(config.methods), config.sweep, len(config.seeds)) == (1, {}, 5)


@pytest.mark.parametrize(
    ("change", "key", "expected"),
    [
        ("data: german", "data", {"name": "german"}),
        (
            "data: {name: compas, sensitive: sex}",
            "data",
            {"name": "compas", "sensitive": "sex", "label_noise": 0.1},
        ),
        ("model: linear", "model", {"name": "linear"}),
        ("model: resnet18", "model", {"name": "resnet18"}),
        ("model: mlp", "model", {"name": "mlp", "hidden": [9]}),
        ("train: null", "train", {}),
    ],
)
def test_another_name_starts_a_section_afresh(load, change, key, expected):
    assert getattr(load(f"extends: base\n{change}"), key) == expected


def test_reduced_sections_merge_and_come_before_overrides(load):
    text = "{extends: base, train: {momentum: 0.1}, reduced: {train: {epochs: 4}}}"
    assert load(text).train == {"epochs": 50, "batch_size": 7, "momentum": 0.1}
    config = load(text, overrides={"seeds": "3"}, reduced=True)
    assert config.train == {"epochs": 4, "batch_size": 7, "momentum": 0.5}
    assert (config.seeds, config.model) == ((0, 1, 2), {"hidden": [3]})


def test_an_inherited_variant_keeps_only_the_options_that_still_exist(load):
    assert load("{extends: base, model: linear}", reduced=True).model == {"name": "linear"}
    base = "{data: utkface, methods: [erm], reduced: {data: {frozen: true, gamma: 2}}}"
    config = load("{extends: base, data: celeba}", base, reduced=True)
    assert config.data == {"name": "celeba", "frozen": True}


def test_a_file_may_extend_the_packaged_config_of_its_own_name(tmp_path):
    (tmp_path / "compas.yaml").write_text("{extends: compas, seeds: 1}")
    expected = load_config("compas", {"seeds": "1"})
    assert load_config(tmp_path / "compas.yaml") == expected


def test_paths_are_relative_to_the_file_that_wrote_them(load, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/far.yaml").write_text(
        "{data: {path: a.csv, label: y}, methods: [erm], reduced: {data: {path: b.csv}}}"
    )
    paths = [load("extends: sub/far.yaml", reduced=flag).data["path"] for flag in (False, True)]
    assert paths == [str(tmp_path / "sub/a.csv"), str(tmp_path / "sub/b.csv")]


@pytest.mark.parametrize(
    ("text", "base", "message"),
    [
        ("extends: my.yaml", "", "cycle"),
        ("extends: base", "extends: my", "my.yaml extends .*base.yaml extends .*my.yaml"),
        ("extends: compass", "", "my.yaml: extends: .*Did you mean 'compas'"),
        ("extends: [base]", "", "Name one file"),
        ("extend: base", "", "Did you mean 'extends'"),
        ("extends: base", "sedes: 1", "base.yaml has no key 'sedes'"),
        ("reduced: true", "", "choose it with --reduced"),
        ("reduced: {sedes: 1}", "", "reduced has no key 'sedes'"),
        ("extends: compas", "", "has no reduced variant"),
        ("{extends: base, reduced: null}", BASE, "has no reduced variant"),
        ("{extends: base, data: {name: [a]}}", BASE, "no data named"),
        ("{extends: base, reduced: {train: 3}}", BASE, "train cannot be 3"),
    ],
)
def test_mistakes_are_named(load, text, base, message):
    with pytest.raises(InputError, match=message):
        load(text, base, reduced=True).resolved()
