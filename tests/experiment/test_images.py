"""Image sets through the whole experiment: defaults, checks, saved models and frozen features."""

import platform
import shutil

import numpy as np
import pytest

from fairjax import experiment
from fairjax.data import pixel_scaling
from fairjax.engine import embed_images
from fairjax.errors import InputError
from fairjax.experiment import frozen
from fairjax.experiment.saved_model import SavedModel
from fairjax.models import ResNet18, pretrained
from tests.helpers import digits_config, mesh_of, plan_for, python, results, run, save_config


@pytest.fixture
def weights():
    try:
        return pretrained.find(True)
    except InputError as error:
        pytest.skip(str(error))


def frozen_config(methods=("erm",), **data):
    data = {"name": "colored_digits", "image_size": 8, "frozen": True} | data
    return {"data": data, "methods": list(methods), "train": {"epochs": 4}, "seeds": 1}


def test_a_saved_resnet_gives_the_reported_accuracy(tmp_path):
    config = digits_config(model={"name": "resnet18", "width": 1 / 16}, train={"epochs": 1})
    run(config, tmp_path)
    saved, table = SavedModel.load(tmp_path / "runs/erm/default/seed-0"), plan_for(config).tables[0]
    test = table.fixed_split == 2
    predictions = saved.predictor.decide(saved.predictor.logits(np.asarray(table.features)[test]))
    accuracy = np.mean(predictions == table.labels.codes[test])
    assert results(tmp_path).accuracy[0] == pytest.approx(accuracy)
    assert saved.layout.image_size == 8


def test_pixels_and_columns_have_their_own_defaults_even_in_one_sweep():
    sweep = {"data.frozen": [False, True]}
    written = experiment.Config.from_dict({"data": "celeba", "methods": "dynamic", "sweep": sweep})
    for config in (written, experiment.Config.from_dict(written.resolved())):
        (entry,) = config.methods
        recipes = [config.recipe(entry, point) for point in config.settings(entry)]
        found = [(one.model.name, one.train.schedule, one.options.refresh) for one in recipes]
        assert found == [("resnet18", "cosine", "recorded"), ("mlp", "constant", "exact")]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (digits_config(model="mlp"), "reads columns.*data.frozen"),
        (digits_config() | {"data": "compas"}, "reads images"),
        (frozen_config() | {"model": "cnn"}, "set data.frozen to false"),
        (frozen_config(frozen="absent.safetensors"), "absent.safetensors"),
        (digits_config(model={"name": "resnet18", "pretrained": "absent"}), "absent"),
        (digits_config(model={"name": "resnet18", "pretrained": True, "width": 0.5}), "width of 1"),
        (digits_config(train={"batch_size": 1}), "Raise train.batch_size"),
    ],
)
def test_a_model_that_does_not_suit_the_data_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        plan_for(config)


def test_frozen_features_are_embedded_once_and_serve_every_table_method(
    tmp_path, monkeypatch, weights
):
    monkeypatch.setattr("fairjax.engine.fed_pass._MOST_ROWS", 150)  # Or most would be padding.
    pixels = plan_for(digits_config()).tables[0].features[:5]
    expected = embed_images(
        ResNet18(pretrained=True, precision="float32"), pixel_scaling(), pixels, mesh_of(1)
    )
    np.testing.assert_allclose(
        plan_for(frozen_config()).tables[0].features[:5], expected, atol=1e-4
    )

    monkeypatch.setattr(frozen, "embed_images", None)
    assert not run(frozen_config(["erm", "dynamic", "iffair_diverse"]), tmp_path).failures
    assert results(tmp_path).accuracy.min() > 0.5
    assert plan_for(frozen_config(sensitive_as_input=True)).tables[0].features.shape == (1797, 514)


def test_a_file_of_weights_is_known_by_its_contents(tmp_path, weights):
    def open_with(name, grid=False):
        config = digits_config(model={"name": "resnet18", "pretrained": not grid and name})
        config |= {"tune": {"model.pretrained": [False, name]}} if grid else {}
        plan = experiment.make_plan(experiment.load_config(save_config(config, tmp_path)))
        experiment.Workdir(tmp_path / f"work-{grid}").open(plan)

    shutil.copyfile(weights, tmp_path / "a")
    open_with("a")
    (tmp_path / "a").rename(tmp_path / "b")
    open_with("b")
    open_with("b", grid=True)
    (tmp_path / "b").write_bytes(weights.read_bytes()[:-4] + b"\0\0\0\1")
    with pytest.raises(InputError, match=r"model\.pretrained was the file"):
        open_with("b")
    with pytest.raises(InputError, match=r"the contents of .*b have changed"):
        open_with("b", grid=True)


def test_the_written_config_of_a_sweep_over_sets_gives_the_same_runs():
    config = experiment.load_config("papers/dynamic_images")
    written = experiment.Config.from_dict(config.resolved())
    for entry, other in zip(config.methods, written.methods, strict=True):
        for point in config.settings(entry):
            assert config.recipe(entry, point) == written.recipe(other, point)


def test_the_quick_start_learns_the_digits(tmp_path):
    """One seed's gap would not do for a test: rounding alone moves it by several points."""
    arguments = ("--config", "colored_digits", "--config.seeds=1", "--workdir", tmp_path)
    process = python("-m", "fairjax.main", *arguments, "--data-memory", 0)
    assert process.communicate()[1] == ""
    erm, dynamic = (results(tmp_path).set_index("method").loc[name] for name in ("erm", "dynamic"))
    assert min(erm.accuracy, dynamic.accuracy) > 0.75
    assert erm.auc != dynamic.auc


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_command_keeps_all_threads_in_one_arena(tmp_path):
    script = "import ctypes, fairjax.main; fairjax.main.main(); ctypes.CDLL(None).malloc_stats()"
    config = save_config(digits_config(train={"epochs": 1}), tmp_path)
    _, statistics = python("-c", script, "--config", config, cwd=tmp_path).communicate()
    assert statistics.count("Arena") == 1
