"""Fits on images: resident and streamed, on one device and on four, whole and interrupted."""

import itertools

import jax
import numpy as np
import pytest
from PIL import Image

from fairjax.data import ImageStore
from fairjax.engine import Checkpoints, augment
from fairjax.engine.feed import feed
from tests.helpers import digits_config, fitted, mesh_of

CONSTANT = digits_config()["train"] | {"schedule": "constant", "selection": "last"}


class Interrupted(Exception):
    pass


def train(config, devices=1, **fields):
    return fitted(config, devices=devices, **fields)[:2]


def assert_same_fit(fit, other, tolerance=0):
    for ours, theirs in zip(fit.log, other.log, strict=True):
        assert ours == pytest.approx(theirs, rel=tolerance, abs=tolerance)
    for name, array in other.predictor.arrays().items():
        np.testing.assert_allclose(fit.predictor.arrays()[name], array, rtol=0, atol=tolerance)


def dynamic(**options):
    return digits_config(methods=[{"name": "dynamic", "warmup": 2} | options])


@pytest.mark.parametrize("devices", [1, 4])
def test_streamed_images_give_the_fit_of_resident_ones(devices):
    resident, first = train(dynamic(refresh="exact"), devices)
    streamed, second = train(dynamic(refresh="exact"), devices, data_bytes=0)
    assert isinstance(first.data.features, jax.Array)
    assert isinstance(second.data.features, ImageStore)
    assert_same_fit(streamed, resident)


def test_four_devices_and_their_padding_change_only_the_rounding():
    config = digits_config(train={"optimizer": "sgd", "learning_rate": 0.05})
    assert config["train"]["batch_size"] % 4
    assert_same_fit(train(config, 4)[0], train(config, 1)[0], tolerance=2e-3)


@pytest.mark.parametrize(("refresh", "data_bytes"), [("recorded", 0), ("exact", None)])
def test_a_fit_resumes_exactly_from_the_middle_of_an_epoch(tmp_path, refresh, data_bytes):
    config, steps = dynamic(refresh=refresh), itertools.count(1)

    def interrupt():
        if next(steps) in (2, 8, 10):  # In the first epoch, at an epoch's end, and after a refresh.
            raise Interrupted

    def attempt():
        checkpoints = Checkpoints(tmp_path, every_seconds=0)
        return train(config, checkpoints=checkpoints, on_step=interrupt, data_bytes=data_bytes)

    for _ in range(3):
        with pytest.raises(Interrupted):
            attempt()
    assert_same_fit(attempt()[0], train(config)[0])
    assert next(steps) == 3 * 4 + 1  # No step was taken twice.


@pytest.mark.parametrize("entry", [{"name": "arl", "warmup_steps": 1}, "bpa_dynamic", "dfa"])
def test_an_objective_resumes_exactly_from_the_middle_of_an_epoch(tmp_path, entry):
    config, steps = digits_config(methods=[entry]), itertools.count(1)
    last = 3 * 4 * (2 if entry == "bpa_dynamic" else 1)

    def interrupt():
        if next(steps) == last - 2:
            checkpoints.save()
            raise Interrupted

    checkpoints = Checkpoints(tmp_path, every_seconds=1e9)
    with pytest.raises(Interrupted):
        train(config, checkpoints=checkpoints, on_step=interrupt)
    resumed, whole = train(config, checkpoints=checkpoints, on_step=interrupt)[0], train(config)[0]
    assert_same_fit(resumed, whole)
    np.testing.assert_array_equal(resumed.weights, whole.weights)
    assert whole.weights.std() > 0
    assert next(steps) == last + 1


def test_an_epoch_resumes_on_devices_that_pad_it_differently(tmp_path):
    config = digits_config(train={"optimizer": "sgd", "learning_rate": 0.05})

    def interrupt():
        raise Interrupted

    with pytest.raises(Interrupted):
        train(config, 1, checkpoints=Checkpoints(tmp_path, 0), on_step=interrupt)
    resumed, _ = train(config, 4, checkpoints=Checkpoints(tmp_path))
    assert_same_fit(resumed, train(config)[0], tolerance=2e-3)


def test_an_exact_refresh_scores_clean_images():
    literal = {"warmup": 2, "history": 1, "smoothing": 0, "pace": None, "normalization": "none"}
    fit, _ = train(dynamic(refresh="exact", **literal) | {"train": CONSTANT})
    warm, trainer = train(digits_config() | {"train": CONSTANT | {"epochs": 2}})
    assert warm.score.epoch == 2
    wrong = (
        trainer.score(warm.predictor, trainer.data.train)[:, 0] > 0
    ) != trainer.data.train.labels
    assert fit.log[2]["refresh_error_share"] == pytest.approx(wrong.mean())


def test_a_recorded_refresh_reads_the_steps_before_it():
    log = train(dynamic(refresh="recorded"))[0].log
    for name in ("error_share", "loss_correct", "loss_wrong"):
        assert log[2][f"refresh_{name}"] == pytest.approx(log[1][name], rel=1e-5)


def test_the_head_of_a_network_on_images_is_fitted_to_convergence():
    fit, trainer = train(digits_config(train={"refit_head": True}))
    logits, labels = trainer.score(fit.predictor, trainer.data.train), trainer.data.train.labels
    # The gradient of the intercept, which is not penalised.
    assert np.mean(1 / (1 + np.exp(-logits[:, 0])) - labels) == pytest.approx(0, abs=1e-4)


def test_a_stream_reads_only_a_little_ahead(tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
    images.tofile(tmp_path / "pixels.uint8")
    reads, take = [], ImageStore.take
    monkeypatch.setattr(ImageStore, "take", lambda *args: reads.append(1) or take(*args))
    batches = np.random.default_rng(0).permutation(40).reshape(20, 2)
    stream = feed(ImageStore.open(tmp_path, 40, 8), batches, mesh_of(1))
    for number, (batch, rows) in enumerate(zip(stream, batches, strict=True)):
        np.testing.assert_array_equal(batch, images[rows])
        assert len(reads) <= number + 3


def test_crops_and_flips_match_pillow():
    images = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)
    boxes = augment.draw_boxes("crop_flip", seed=0, epoch=1, num_rows=20)
    with jax.default_matmul_precision("highest"):
        found = augment.resample(images, boxes)
    assert 0 < np.mean(boxes[:, 1, 1] < 0) < 1
    for image, ((top, left), (height, width)), ours in zip(images, 16 * boxes, found, strict=True):
        box = np.clip([min(left, left + width), top, max(left, left + width), top + height], 0, 16)
        crop = Image.fromarray(image).resize((16, 16), Image.Resampling.BILINEAR, tuple(box))
        np.testing.assert_allclose(ours, np.asarray(crop)[:, :: int(np.sign(width))], atol=1.5)


def test_a_shift_moves_the_image_and_leaves_black():
    image = np.arange(8 * 8 * 3, dtype=np.uint8).reshape(1, 8, 8, 3)
    (found,) = augment.resample(image, np.float32([[[1 / 8, 0], [1, 1]]]))
    np.testing.assert_allclose(found, np.pad(image[0, 1:], [(0, 1), (0, 0), (0, 0)]), atol=0.1)
    corners, sides = augment.draw_boxes("shift", 0, 1, 500).swapaxes(0, 1)
    assert (sides == 1).all()
    assert 0.12 < np.abs(corners).max() <= 1 / 8
