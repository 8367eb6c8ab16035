"""An accelerator against the CPU of its machine: `JAX_PLATFORMS=cuda,cpu pytest`."""

import dataclasses

import jax
import numpy as np
import pytest

from fairjax import experiment
from fairjax.engine import make_mesh, replicate
from tests.helpers import config_for, loans, model_arrays, plan_for, run

pytestmark = pytest.mark.skipif(jax.default_backend() == "cpu", reason="needs an accelerator")


def cpu():
    return make_mesh(jax.devices("cpu")[:1])


def test_runs_that_train_together_give_the_cpus_models(tmp_path):
    config = config_for(tmp_path, loans(1000), seeds=3, model={"hidden": [64]})
    config["train"] |= {"optimizer": "sgd", "selection": "last"}
    run(config, tmp_path / "here")
    plan = experiment.make_plan(experiment.Config.from_dict(config), cpu())
    (workdir := experiment.Workdir(tmp_path / "cpu")).open(plan)
    experiment.run_experiment(plan, workdir)
    for label, _, seed, _ in (one.id for one in plan.runs):
        found, expected = (model_arrays(tmp_path / name, label, seed) for name in ("here", "cpu"))
        for name, array in expected.items():
            np.testing.assert_allclose(found[name], array, atol=1e-4, err_msg=name)


def test_a_saved_model_scores_alike_on_the_cpu(tmp_path):
    config = config_for(tmp_path, loans(1000), methods=["erm"], model={"hidden": [64, 64]})
    run(config, tmp_path / "w")
    here = experiment.SavedModel.load(tmp_path / "w/runs/erm/default/seed-0").predictor
    params, buffers = replicate((here.params, here.buffers), cpu())
    network = here.network._replace(mesh=cpu())
    there = dataclasses.replace(here, network=network, params=params, buffers=buffers)
    features = np.asarray(plan_for(config).tables[0].features)
    np.testing.assert_allclose(here.logits(features), there.logits(features), atol=2e-5)
