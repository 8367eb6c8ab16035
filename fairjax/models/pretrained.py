"""ImageNet weights for ResNet-18, from a safetensors file with torchvision's names."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from fairjax.data.cache import check_may_prepare
from fairjax.errors import InputError

REPOSITORY, _FILE = "timm/resnet18.tv_in1k", "model.safetensors"
_NORMALIZATION = {"scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}


@functools.cache
def find(source: bool | Path) -> Path:
    """The user's file or, given `True`, the one from Hugging Face, downloaded on first use."""
    if isinstance(source, Path):
        if not source.is_file():
            raise InputError(f"There is no file of weights {source}. Check its path in the config.")
        return source
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(REPOSITORY, _FILE), str):
        return Path(cached)
    check_may_prepare(REPOSITORY)
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, _FILE))
    except OSError as error:
        raise InputError(
            f"Cannot download {_FILE} of {REPOSITORY} from huggingface.co "
            f"({type(error).__name__}). Fetch it elsewhere, and give its path in place of `true`."
        ) from None


def resnet18(file: Path) -> dict[Any, Any]:
    """All but the head, nested like the state of our network."""
    import safetensors.numpy

    def layer(convolution: str, normalization: str, *shape: int) -> dict[str, np.ndarray]:
        kernel = tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0)
        if kernel.shape[2:] != shape:
            raise ValueError(f"{convolution} has the wrong shape")
        rest = {ours: tensors[f"{normalization}.{name}"] for ours, name in _NORMALIZATION.items()}
        return {
            name: array.astype(np.float32) for name, array in {"kernel": kernel, **rest}.items()
        }

    try:
        tensors = safetensors.numpy.load_file(file)
        if any(name.split(".")[1] not in "01" for name in tensors if name.startswith("layer")):
            raise ValueError("it has more blocks")
        layers: dict[int, Any] = {0: layer("conv1", "bn1", 3, 64)}
        for number in range(8):
            block, width = f"layer{number // 2 + 1}.{number % 2}", 64 << number // 2
            inputs = width // 2 if number in (2, 4, 6) else width
            layers[number + 1] = parts = {
                "first": layer(f"{block}.conv1", f"{block}.bn1", inputs, width),
                "second": layer(f"{block}.conv2", f"{block}.bn2", width, width),
            }
            if inputs != width:
                down = f"{block}.downsample"
                parts["shortcut"] = layer(f"{down}.0", f"{down}.1", inputs, width)
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{file} does not hold ResNet-18 weights with torchvision's names ({error!r}). Give a "
            f"file like {_FILE} of {REPOSITORY}."
        ) from None
    return {"layers": layers}
