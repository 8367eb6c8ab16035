"""What the compiled programs exchange between devices, and that they lower for accelerators."""

import functools
import math
import re

import jax
import pytest

from fairjax.engine import launcher
from fairjax.engine.mesh import by_row, replicated
from tests.helpers import config_for, digits_config, loans, run

ROWS, BATCH, INPUTS = 600, 64, 5  # Of the table's training split.
COLLECTIVE = re.compile(r"= (\(.*?\)|\S+) (all-[\w-]+|collective-[\w-]+|reduce-scatter)\(")


def compiled_by(config, folder, **patches):
    """Each program of a run on four devices, by its function's name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launcher, "_compiled", {})
        for name, value in patches.items():
            patch.setattr(jax, name, value)
        run(config, folder, devices=4)
        return {key[0].__name__: (key, one.result()) for key, one in launcher._compiled.items()}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    methods = ["iffair_diverse", {"name": "dynamic", "refresh": "exact"}]
    config = config_for(folder, loans(1000), methods=methods, train={"batch_size": BATCH})
    return compiled_by(config, folder / "w")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Of the network as it is built for an accelerator."""
    config = digits_config(methods=[{"name": "dynamic", "warmup": 1}], train={"epochs": 2})
    config["model"]["channels"] = [5, 7]  # No other test may get this trace from JAX's cache.
    return compiled_by(config, tmp_path_factory.mktemp("images"), default_backend=lambda: "tpu")


def exchanged(program):
    """The sizes of the arrays that are summed over the devices, and of those that are moved."""
    summed, moved = [], []
    for shapes, kind in COLLECTIVE.findall(program[1].as_text()):
        for shape in re.findall(r"\[([\d,]*)\]", shapes):
            size = math.prod(map(int, filter(None, shape.split(","))))
            (summed if kind.startswith("all-reduce") else moved).append(size)
    return summed, moved


def test_an_epoch_on_a_table_exchanges_gradients_and_one_logit_for_each_row(table):
    summed, moved = exchanged(table["train_epoch"])
    gradients = [8 * INPUTS, 8, 8, 1]
    assert sorted(summed) == sorted([*gradients, 1])  # And the number of real rows.
    assert sorted(moved) == [200, math.ceil(ROWS / BATCH) * BATCH]  # Validation and training.


def test_a_step_on_images_exchanges_no_pixels(images):
    summed, moved = exchanged(images["_step"])
    (_, _, _, _, *arguments), _ = images["_step"]
    kernels = {math.prod(shape) for shape, _ in arguments if len(shape) == 4 and shape[0] <= 3}
    assert moved == [252]  # One logit for each slot.
    assert {size for size in summed if size > 8} == kernels  # The rest are by channel.


def test_a_refresh_exchanges_four_bytes_for_each_row(table, images):
    summed, moved = exchanged(table["refresh"])
    assert (moved, max(summed)) == ([ROWS], 4)
    assert exchanged(images["refresh"]) == ([], [])  # Its logits came with the steps.


@pytest.mark.parametrize("data", ["table", "images"])
def test_every_product_on_an_accelerator_asks_for_full_precision(tmp_path, monkeypatch, data):
    monkeypatch.setattr("fairjax.influence._batches.on_cpu", lambda mesh: False)
    if data == "table":
        config = config_for(tmp_path, methods=["iffair_diverse", "group_dro"])
        expected = {"train_epoch", "minimize", "_influences"}
    else:
        config, expected = digits_config(train={"epochs": 1}), {"_step", "apply"}
        config["model"]["channels"] = [3, 6]  # No other test may get this trace from JAX's cache.
        monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    programs = compiled_by(config, tmp_path / "w")
    assert expected < set(programs)
    text = "".join(program.as_text() for _, program in programs.values())
    assert (" convolution(" in text) == (data == "images")
    products = re.findall(r".* (?:dot|convolution)\(.*", text)
    assert products
    assert [line for line in products if "{highest,highest}" not in line] == []


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize(
    ("data", "name"),
    [
        *(("table", name) for name in ("train_epoch", "refresh", "minimize", "_influences")),
        *(("images", name) for name in ("_step", "refresh", "apply")),
    ],
)
def test_it_lowers_for_accelerators_without_float64(request, monkeypatch, platform, data, name):
    (function, spec, target, structure, *leaves), _ = request.getfixturevalue(data)[name]
    monkeypatch.setattr(jax, "default_backend", lambda: platform)

    def like(shape, dtype):
        place = by_row if len(shape) == 4 and dtype == "uint8" else replicated
        return jax.ShapeDtypeStruct(shape, dtype, sharding=place(target.mesh))

    arguments = jax.tree.unflatten(structure, [like(*leaf) for leaf in leaves])
    jitted = jax.jit(functools.partial(function, spec), out_shardings=replicated(target.mesh))
    exported = jax.export.export(jitted, platforms=[platform])(*arguments)
    assert (exported.platforms, exported.nr_devices) == ((platform,), 4)
    text = exported.mlir_module()
    assert "f32" in text
    assert not re.search(r"[x<]f64\b", text)
    assert "lapack" not in text
