"""The examples in the manual, run as they are printed."""

import re
import shlex

import jax
import numpy as np
import pytest
from flax import nnx

from fairjax.engine import Checkpoints, programs
from fairjax.experiment import load_config
from fairjax.methods import METHODS
from tests.helpers import ROOT, python, results, trainer_for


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


def test_the_estimators_examples_and_that_weights_help_boosting():
    scope = {}
    exec("".join(blocks("docs/estimator.md", "python")), scope)
    assert np.mean(scope["decisions"] == scope["y_test"]) > 0.82
    (plain_accuracy, plain_gap), (accuracy, gap) = scope["measured"].values()
    assert (gap < plain_gap, accuracy > plain_accuracy - 0.02) == (True, True)


@pytest.mark.parametrize("page", ["README.md", "docs/configuration.md"])
def test_example_configs_are_valid(page, tmp_path):
    for text in blocks(page, "yaml"):
        (tmp_path / "my.yaml").write_text(text)
        assert load_config(tmp_path / "my.yaml", reduced="reduced:" in text).resolved()["methods"]


def test_the_examples_of_extending(tmp_path):
    page = (ROOT / "docs/extending.md").read_text("utf-8")
    files = dict(re.findall(r"`(\w+\.\w+)`[^`]*:\n\n```(?:python|yaml)\n(.*?)```", page, re.DOTALL))
    assert list(files) == ["tempered.py", "tanh_net.py", "hiring.py", "hiring.yaml"]
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert len(files["tempered.py"].splitlines()) < 40

    outputs = []
    for line in "".join(blocks("docs/extending.md", "sh")).splitlines():
        process = python(*shlex.split(line)[1:], cwd=tmp_path)
        out, err = process.communicate()
        assert process.returncode == 0, err
        outputs.append(out)
    listed, german, _ = outputs
    assert "power=0.5  0 is ERM" in listed
    assert "tempered used sensitive labels in training" in german
    rows = results(tmp_path / "runs/hiring").set_index(["method", "setting"]).sort_index()
    erm, neutral = rows.loc["erm", "default"], rows.loc["tempered", "power=0"]
    assert list(neutral.auc) == pytest.approx(list(erm.auc))
    assert rows.loc["tempered", "power=1"].dp_gap.mean() < erm.dp_gap.mean()
