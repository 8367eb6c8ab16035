"""The examples in the manual, run as they are printed."""

import re

import jax
import numpy as np
import pytest
import yaml
from flax import nnx

from fairjax.engine import Checkpoints, programs
from fairjax.experiment import Config
from fairjax.methods import METHODS
from tests.helpers import ROOT, trainer_for


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


class LastEpoch(Checkpoints):
    def note(self, name, progress):
        self.params = progress.state.params


def test_the_pmap_example_agrees_with_the_engine():
    last = LastEpoch()
    # 594 rows leave a last batch of 82, which four devices do not divide.
    data = {"name": "german", "split": [0.594, 0.206, 0.2]}
    trainer, options = trainer_for({"data": data, "methods": ["dynamic"]}, 4, checkpoints=last)
    data = trainer.data
    network = METHODS["dynamic"].train(options, data, trainer).predictor.network

    prior = np.log([data.class_shares[1] / data.class_shares[0]], dtype=np.float32)
    _, params, buffers, _ = programs.start((trainer.model, "adam"), 0, data.scaling, prior)
    model = nnx.merge(network.graph, params, buffers)
    x = np.asarray(data.features)[data.train.positions]
    scope = {"model": model, "x": x, "y": data.train.labels}
    exec(blocks("docs/api.md", "python")[0], scope)

    assert scope["batch"].inputs.shape[:2] == (4, 21)
    assert scope["state"].refreshes == 5
    trained = programs.split_model(model)[1]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), trained, last.params)


def test_the_other_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for block in blocks("docs/api.md", "python")[1:]:
        exec(block, scope)
    assert scope["accuracy"] > 0.7
    assert np.mean(scope["decisions"] == scope["plan"].tables[0].labels.codes) > 0.7


@pytest.mark.parametrize("page", ["README.md", "docs/configuration.md"])
def test_example_configs_are_valid(page):
    (text,) = blocks(page, "yaml")
    assert Config.from_dict(yaml.safe_load(text)).resolved()["methods"]
