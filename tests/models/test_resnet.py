"""ResNet-18 against forward passes that share no code with it."""

import jax
import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

from fairjax.data import pixel_scaling
from fairjax.engine import embed_images
from fairjax.errors import InputError
from fairjax.models import ResNet18, layers, pretrained
from tests.helpers import mesh_of


@pytest.fixture(scope="module")
def imagenet():
    try:
        return safetensors.numpy.load_file(pretrained.find(True))
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _short_batches(monkeypatch):
    """Three images would be padded to as many as 128."""
    monkeypatch.setattr("fairjax.engine.fed_pass._MOST_ROWS", 4)


def blotches(side):
    coarse = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3)).astype(np.float32)
    return np.asarray(jax.image.resize(coarse, (3, side, side, 3), "linear")).astype(np.uint8)


def channels_first(images):
    standardized = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return standardized.transpose(0, 3, 1, 2)


def our_logits(imagenet, images, **options):
    model = ResNet18(pretrained=True, **options)
    with jax.default_matmul_precision("highest"):
        features = embed_images(model, pixel_scaling(), images, mesh_of(1))
    return features @ imagenet["fc.weight"].T + imagenet["fc.bias"]


def numpy_logits(weights, images):
    def windows(maps, size, stride):
        padded = np.pad(maps, [(0, 0)] * 2 + [(size // 2, size // 2)] * 2)
        return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]

    def layer(maps, convolution, normalization, stride=1):
        kernel = weights[f"{convolution}.weight"]
        maps = np.tensordot(windows(maps, kernel.shape[2], stride), kernel, ((1, 4, 5), (1, 2, 3)))
        names = ("running_mean", "running_var", "weight", "bias")
        mean, var, scale, bias = (weights[f"{normalization}.{name}"] for name in names)
        return ((maps - mean) / np.sqrt(var + 1e-5) * scale + bias).transpose(0, 3, 1, 2)

    maps = windows(layer(channels_first(images), "conv1", "bn1", 2).clip(0), 3, 2).max((4, 5))
    for block in (f"layer{stage}.{number}" for stage in "1234" for number in "01"):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        inner = layer(maps, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
        if stride == 2:
            maps = layer(maps, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        maps = (maps + layer(inner, f"{block}.conv2", f"{block}.bn2")).clip(0)
    return maps.mean((2, 3)) @ weights["fc.weight"].T + weights["fc.bias"]


@pytest.fixture(params=["this device's layout", "batch first"])
def layout(request, monkeypatch):
    """Lets a CPU also run what an accelerator would."""
    if request.param == "batch first":
        monkeypatch.setattr(layers, "batch_axis", lambda: 0)
        monkeypatch.setattr("fairjax.engine.launcher._compiled", {})
        jax.clear_caches()
    yield
    if request.param == "batch first":
        jax.clear_caches()


def test_imagenet_logits_match_float64_numpy(imagenet, layout):
    images = blotches(75)
    found = our_logits(imagenet, images, precision="float32")
    np.testing.assert_allclose(found, numpy_logits(imagenet, images), atol=1e-3)


def test_bfloat16_is_near(imagenet, layout):
    images = blotches(64)
    error = our_logits(imagenet, images, precision="bfloat16") - numpy_logits(imagenet, images)
    assert 1e-3 < np.abs(error).max() < 0.3


@pytest.mark.parametrize("side", [64, 224])
def test_imagenet_logits_match_pytorch(imagenet, side):
    torch = pytest.importorskip("torch")
    from benchmarks.speed.resnet_rival import ResNet

    network, images = ResNet(width=1, outputs=1000).eval(), blotches(side)
    network.load_state_dict({name: torch.tensor(array) for name, array in imagenet.items()})
    expected = network(torch.tensor(channels_first(images)).float()).detach()
    found = our_logits(imagenet, images, precision="float32")
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("content", [None, b"<html>", safetensors.numpy.save({"a": np.ones(1)})])
def test_a_wrong_file_of_weights_is_named(tmp_path, content):
    if content:
        (tmp_path / "mine.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.safetensors"):
        ResNet18(pretrained=tmp_path / "mine.safetensors").starting_arrays()


def test_a_deeper_resnet_is_not_cut_down(tmp_path, imagenet):
    extra = {"layer1.2.conv1.weight": imagenet["layer1.1.conv1.weight"]}
    safetensors.numpy.save_file(imagenet | extra, tmp_path / "resnet34")
    with pytest.raises(InputError, match="more blocks"):
        ResNet18(pretrained=tmp_path / "resnet34").starting_arrays()
