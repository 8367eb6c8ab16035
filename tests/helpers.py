"""Small tables, and short ways to train on them."""

import io
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import yaml

from fairjax import experiment
from fairjax.data import DATA_SETS, draw_splits, load_table
from fairjax.engine import Judge, Launcher, Trainer, make_mesh
from fairjax.methods import METHODS

ROOT = Path(__file__).parents[1]


def loans(rows=300, seed=0, classes=2, offset=0.0):
    """A table whose label depends on two numbers, a category and the sensitive column."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    income, debt = rng.normal(size=(2, rows))
    region = rng.choice(["north", "south", "west"], rows)
    risk = debt - income + 0.5 * (region == "west") + 0.5 * (sex == "m") + rng.normal(size=rows)
    edges = [offset] if classes == 2 else np.quantile(risk, np.arange(1, classes) / classes)
    columns = {"income": 40 + 9 * income, "debt": debt, "region": region, "sex": sex}
    return pd.DataFrame(columns | {"y": np.digitize(risk, edges)}).round(2)


def excel(frame, **options):
    """The bytes of a workbook."""
    frame.to_excel(file := io.BytesIO(), **{"index": False} | options)
    return file.getvalue()


def config_for(folder, frame=None, data=None, **sections):
    """Saves a table in `folder`, and returns a quick config for it."""
    folder.mkdir(exist_ok=True)
    (loans() if frame is None else frame).to_csv(folder / "loans.csv", index=False)
    data = {"path": str(folder / "loans.csv"), "label": "y", "sensitive": ["sex"]} | (data or {})
    train = {"epochs": 6, "batch_size": 32, "learning_rate": 0.04} | sections.pop("train", {})
    defaults = {"methods": ["erm", "dynamic"], "model": {"hidden": [8]}, "seeds": 1}
    return defaults | {"data": data, "train": train} | sections


def digits_config(**sections):
    """A tiny network on 900 small images, in four steps an epoch."""
    train = {"epochs": 3, "batch_size": 250, "learning_rate": 0.02} | sections.pop("train", {})
    data = {"name": "colored_digits", "image_size": 8, "augment": "crop_flip"}
    model = {"name": "cnn", "channels": [4, 8]}
    return {
        "data": data,
        "model": model,
        "methods": [{"name": "erm"}],
        "seeds": 1,
        "train": train,
    } | sections


def mesh_of(devices):
    if jax.device_count() < devices:
        pytest.skip(f"needs {devices} devices")
    return make_mesh(jax.devices()[:devices])


def plan_for(config, devices=1, data_bytes=None):
    return experiment.make_plan(experiment.Config.from_dict(config), mesh_of(devices), data_bytes)


def run(config, folder, devices=1, rerun=(), **options):
    plan, workdir = plan_for(config, devices), experiment.Workdir(folder)
    workdir.open(plan, rerun)
    return experiment.run_experiment(plan, workdir, **{"spread": False} | options)


def trainer_for(config, devices=1, data_bytes=None, **fields):
    """The trainer of a config's first run, and that run's method options."""
    plan = plan_for(config, devices, data_bytes)
    first, recipe = plan.runs[0], plan.runs[0].recipe
    splits, _ = draw_splits(first.table, recipe.data, first.id.seed)
    judge = Judge(recipe.train, splits.class_shares, splits.validation)
    parts = (splits, recipe.model, recipe.train, judge, first.id.seed, Launcher(plan.mesh))
    return Trainer(*parts, **fields), recipe.options


def fitted(config, **options):
    """The fit of a config's first run, its trainer, and its splits."""
    trainer, own = trainer_for(config, **options)
    entry, splits = config["methods"][0], trainer.data
    name = entry if isinstance(entry, str) else entry["name"]
    return METHODS[name].train(own, splits, trainer), trainer, splits


def table_from(path, **options):
    return load_table(DATA_SETS["table"](path=path, **{"label": "y"} | options))


def results(folder):
    """results.csv without its timings."""
    return pd.read_csv(folder / "results.csv").drop(columns="train_seconds")


def model_arrays(folder, method, seed=0):
    with np.load(folder / "runs" / method / "default" / f"seed-{seed}" / "model.npz") as file:
        return dict(file)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def save_config(config, folder):
    (folder / "my.yaml").write_text(yaml.safe_dump(config))
    return str(folder / "my.yaml")


def python(*arguments, cwd=ROOT, **environment):
    """Starts a Python process that imports this checkout."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def standardized(splits, rows):
    """What a model's first layer sees of some rows, in float64."""
    raw = np.asarray(splits.features, np.float64)[rows.positions]
    return np.nan_to_num((raw - splits.scaling.shift) * splits.scaling.scale)
