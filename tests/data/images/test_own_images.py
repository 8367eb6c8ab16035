"""A user's folder of images, and a user's TFDS set."""

import dataclasses
import re
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds

from fairjax.data import DATA_SETS, draw_splits
from fairjax.errors import InputError
from tests.data.images.files import birds, encode, load, numbered, numbers, values


def test_the_layout_of_waterbirds(raw):
    table = load("image_folder", split_column="split", **birds(raw))
    order = np.arange(24)[::-1]
    assert numbers(table) == order.tolist()
    np.testing.assert_array_equal(table.labels.codes, order % 2)
    np.testing.assert_array_equal(table.fixed_split, order % 3)
    np.testing.assert_array_equal(table.sensitive["place"].codes, order // 12)


def test_shares_never_override_a_split_column(raw):
    with pytest.raises(InputError, match="Remove one of them"):
        load("image_folder", split_column="split", split=[0.6, 0.2, 0.2], **birds(raw))


def test_an_unlabelled_row_needs_no_file_and_a_repeat_may_be_spelt_otherwise(raw):
    options = birds(raw)
    with options["path"].open("a") as file:
        file.write("\n0,absent.png,,0,0\n0,./kind0/00.png,0,0,0")
    table = load("image_folder", **options)
    assert numbers(table) == [*range(23, -1, -1), 0]
    assert "1 rows repeat" in table.notices[0]


def test_shares_noise_and_scaling_read_no_pixels(raw):
    options = birds(raw) | {"split": [0.5, 0.25, 0.25], "label_noise": 0.25}
    table = dataclasses.replace(load("image_folder", **options), features=None)
    splits, _ = draw_splits(table, DATA_SETS["image_folder"](**options), 0)
    assert np.sum(splits.train.labels != table.labels.codes[splits.train.positions]) == 3
    np.testing.assert_allclose(splits.scaling.shift, [123.675, 116.28, 103.53], rtol=1e-6)
    np.testing.assert_allclose(1 / splits.scaling.scale, [58.395, 57.12, 57.375], rtol=1e-6)


def test_a_relabelled_table_elsewhere_reuses_the_pixels(raw):
    options = birds(raw / "photos")
    before = load("image_folder", **options)
    text = (
        options["path"].read_text().replace("22.png,0", "22.png,") + "\n,,,,\n0,kind0/00.png,0,0,0"
    )
    (raw / "new.csv").write_text(text)
    after = load("image_folder", **options | {"path": raw / "new.csv", "images": "photos"})
    assert numbers(after) == [23, *range(21, -1, -1), 0]
    assert after.row_ids.tolist() == [0, *range(2, 24), 25]
    assert re.search("1 rows repeat.*no 'y'", " ".join(after.notices))
    assert after.features.file == before.features.file
    assert after.features.folder != before.features.folder
    assert after.sha256 != before.sha256


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind1/05.png", "kind1/5.png", r"lists 'kind1/5\.png', which .* lacks"),
        ("kind1/05.png", "", "Data row 19 .* has no 'img_filename'"),
        ("img_filename", "filename", "data.file: .* Did you mean 'filename'"),
        ("05.png,1,2", "05.png,1,dev", "'split' has 'dev'"),
        (".png,1,1", ".png,1,0", "no validation image of class '1'"),
    ],
)
def test_faults_in_the_table_are_named(raw, old, new, message):
    options = birds(raw)
    options["path"].write_text(options["path"].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load("image_folder", split_column="split", **options)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "page", "empty"])
def test_a_broken_image_is_named_and_can_be_mended(raw, kind):
    options = birds(raw)
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    broken = {"page": b"<html>", "empty": b""}
    content = broken[kind] if kind in broken else encode(noise, kind)[:-500]
    (raw / "kind1/05.png").write_bytes(content)
    with pytest.raises(InputError) as error:
        load("image_folder", **options)
    assert re.fullmatch(r"Cannot decode the image 'kind1/05\.png' in .* set\.", str(error.value))
    (raw / "kind1/05.png").write_bytes(numbered(5))
    assert sorted(numbers(load("image_folder", **options))) == list(range(24))


class Pets(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "image": tfds.features.Image(),
            "label": tfds.features.ClassLabel(names=["dog", "cat"]),
            "boxes": tfds.features.Sequence({"width": np.float32}),
            "more": {
                "pixels": tfds.features.Tensor(shape=(4, 4, 3), dtype=np.uint8, encoding="bytes"),
                "old": np.bool_,
                "home": tfds.features.Text(),
            },
        }
        features = tfds.features.FeaturesDict(features)
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager):
        rows = {"train": range(40), "validation": range(40, 50), "test": range(50, 60)}
        return {split: self._generate_examples(numbers) for split, numbers in rows.items()}

    def _generate_examples(self, numbers):
        for i in numbers:
            pixels = np.full((4, 4, 3), (i, 0, 0), np.uint8)
            more = {"pixels": pixels, "old": i % 3 == 0, "home": "flat" if i % 5 else "farm"}
            label, boxes = i % 2 if i < 50 else -1, {"width": [1.0] * (i % 3)}
            yield i, {"image": numbered(i), "label": label, "boxes": boxes, "more": more}


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tfds")
    offline = tfds.download.DownloadConfig(try_download_gcs=False)
    Pets(data_dir=folder, file_format="array_record").download_and_prepare(download_config=offline)
    return {"dataset": "pets", "data_dir": folder}


def test_tfds_with_nested_keys(pets):
    table = load("tfds", **pets, image="more/pixels", label="more/old", sensitive="more/home")
    found = np.array(numbers(table))
    assert sorted(found) == list(range(60))
    np.testing.assert_array_equal(table.labels.codes, found % 3 == 0)
    assert values(table.sensitive["more/home"]) == np.where(found % 5, "flat", "farm").tolist()
    np.testing.assert_array_equal(table.fixed_split, np.digitize(found, [40, 50]))


def test_tfds_with_withheld_test_labels(pets):
    table = load("tfds", **pets | {"dataset": "pets:1.0.0"}, positive="dog")
    found = np.array(numbers(table))
    assert values(table.labels) == np.where(found % 2, "cat", "dog").tolist()
    assert sorted(found[table.fixed_split == 2]) == list(range(40, 50))
    assert np.bincount(table.fixed_split).tolist() == [36, 4, 10]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dataset": "cats"}, "There is no TFDS set in"),
        ({"dataset": "pets:2.0.0"}, "holds no prepared TFDS set"),
        ({"image": "pixels"}, "Did you mean 'more/pixels'"),
        ({"label": "more/olde"}, "Did you mean 'more/old'"),
    ],
)
def test_tfds_names_what_it_cannot_find(pets, change, message):
    with pytest.raises(InputError, match=message):
        load("tfds", **pets | change)


def test_tfds_in_another_format_is_refused(pets, raw):
    shutil.copytree(pets["data_dir"], raw)
    info = raw / "pets/1.0.0/dataset_info.json"
    info.write_text(info.read_text().replace("array_record", "tfrecord"))
    with pytest.raises(InputError, match="not in ArrayRecord format"):
        load("tfds", dataset="pets", data_dir=raw)
