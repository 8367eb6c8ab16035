import collections
import gzip
import itertools
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from fairjax.data import DATA_SETS, draw_rows
from fairjax.data.images import colored_mnist
from fairjax.errors import InputError
from tests.data.images.files import SMALL, faces, load, numbered, numbers, pack, values


def cells(table, part):
    (group,) = table.sensitive.values()
    pairs = zip(values(table.labels), values(group), strict=True)
    return collections.Counter(itertools.compress(pairs, table.fixed_split == part))


@pytest.mark.parametrize("form", ["UTKFace.zip", "UTKFace.tar.gz", "UTKFace"])
def test_utkface_reads_every_form_alike(raw, form):
    extras = {
        "34_0_0_copy.jpg": numbered(0),
        "34_0_0_odd .jpg": numbered(100),
        "35_1_3_conflict.jpg": numbered(100),
        "61_1_20170109142408075.jpg.chip.jpg": numbered(101),
        "._34_0_0_000.jpg": b"left by macOS",
    }
    pack(raw / "utkface" / form, faces() | extras)
    table = load("utkface", sensitive=["gender", "age"], **SMALL)
    assert numbers(table) == list(range(64))
    assert values(table.labels) == (8 * ["white"] + 8 * ["non-white"]) * 4
    assert values(table.sensitive["gender"]) == (16 * ["male"] + 16 * ["female"]) * 2
    assert values(table.sensitive["age"]) == 32 * ["under 35"] + 32 * ["35 or over"]
    assert table.labels.names[table.positive] == "white"
    assert table.row_ids[7:9].tolist() == [7, 10]
    assert [notice.split()[2] for notice in table.notices] == ["1", "2", "1"]
    assert table.describe().startswith("64 images of 8 by 8 pixels: 20 for training, 8 for valid")


def test_gamma_changes_only_the_training_rows(raw):
    pack(raw / "utkface/UTKFace.zip", faces())
    steep, gentle = (load("utkface", gamma=gamma, **SMALL) for gamma in (4, 1.5))
    order = [("white", "male"), ("non-white", "female"), ("white", "female"), ("non-white", "male")]
    assert [cells(steep, 0)[cell] for cell in order] == [8, 8, 2, 2]
    assert [cells(gentle, 0)[cell] for cell in order] == [6, 6, 4, 4]
    for part in (1, 2):
        assert cells(steep, part) == dict.fromkeys(order, 2)
        np.testing.assert_array_equal(steep.fixed_split == part, gentle.fixed_split == part)
    by_gender = load("utkface", label="gender", **SMALL)
    assert list(by_gender.sensitive) == ["race"]
    assert steep.features.folder == gentle.features.folder == by_gender.features.folder
    blind = load("utkface", sensitive=[], **SMALL)
    np.testing.assert_array_equal(blind.fixed_split, steep.fixed_split)


def test_a_small_cell_is_named_unless_shares_are_asked_for(raw):
    pack(raw / "utkface/UTKFace.zip", faces())
    with pytest.raises(InputError, match=r"'non-white' and 'female' has 16 .* 4 needs 5,200"):
        load("utkface")
    rows = draw_rows(load("utkface", split=[0.5, 0.25, 0.25]), (0.5, 0.25, 0.25), 0)
    assert [len(part.labels) for part in rows] == [32, 16, 16]


@pytest.mark.parametrize("form", ["UTKFace.zip", "UTKFace.tar.gz"])
@pytest.mark.parametrize("fault", ["is a web page", "is damaged or incomplete", "holds no images"])
def test_a_bad_archive_is_named(raw, form, fault):
    path = pack(raw / "utkface" / form, {"a.txt": b""} if "no images" in fault else faces())
    if "web" in fault:
        path.write_text("\n<!DOCTYPE html><html>Quota exceeded</html>")
    if "damaged" in fault:
        path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError) as error:
        load("utkface", **SMALL)
    assert str(error.value).startswith(f"{path} {fault}")


def test_everything_that_is_missing_is_named_at_once(raw):
    pack(raw / "celeba", {"list_attr_celeba.txt": b""})
    wanted = r"celeba/ in .*FAIRJAX_DATA_DIR.*img_align_celeba\.zip .*; list_eval_partition\.txt"
    with pytest.raises(InputError, match=wanted):
        load("celeba")


def test_catdog(raw):
    names = [f"{kind}.{i:02}.jpg" for kind in ("cat", "dog") for i in range(31)]
    folder = raw / "catdog"
    pack(folder / "train.zip", {name: numbered(i) for i, name in enumerate(names)})
    (folder / "list_bright.txt").write_text("\n".join(names[:15] + names[31:46]))
    (folder / "list_dark.txt").write_text("\n".join(names[15:30] + names[46:61]))
    table = load("catdog", train_rows=24, held_out_per_cell=2)
    assert numbers(table) == [*range(30), *range(31, 61)]
    assert values(table.labels) == 30 * ["cat"] + 30 * ["dog"]
    assert values(table.sensitive["color"]) == (15 * ["bright"] + 15 * ["dark"]) * 2
    assert cells(table, 0)["dog", "bright"] == cells(table, 0)["cat", "dark"] == 10
    assert cells(table, 0)["dog", "dark"] == cells(table, 0)["cat", "bright"] == 2
    (folder / "list_dark.txt").write_text("cat.99.jpg")
    with pytest.raises(InputError, match=r"^\S*list_dark\.txt lists 'cat\.99\.jpg', which .*lacks"):
        load("catdog")


def test_celeba(raw):
    folder, names = raw / "celeba", [f"{i:06}.jpg" for i in range(12)]
    pack(folder / "img_align_celeba.zip", {name: numbered(i) for i, name in enumerate(names)})
    rows = [f"{n} {(-1) ** i:2} {(-1) ** (i // 6):2} -1" for i, n in enumerate(names)]
    attributes = folder / "list_attr_celeba.txt"
    attributes.write_bytes("\r\n".join(["12", "Smiling Male Bald ", *rows]).encode())
    parts = "\r\n".join(f"{name} {i // 4}" for i, name in enumerate(names))
    (folder / "list_eval_partition.txt").write_bytes(parts.encode())
    table = load("celeba", label="smiling")
    assert numbers(table) == list(range(12))
    assert (table.labels.codes.tolist(), table.positive) == (6 * [1, 0], 1)
    assert values(table.sensitive["Male"]) == 6 * ["yes"] + 6 * ["no"]
    assert table.fixed_split.tolist() == 4 * [0] + 4 * [1] + 4 * [2]
    with pytest.raises(InputError, match="Did you mean 'Smiling'"):
        load("celeba", label="smile")
    whole = attributes.read_bytes()
    for cut, message in ((3, "malformed line for '000011"), (len(rows[-1]), "cut short")):
        attributes.write_bytes(whole[:-cut])
        with pytest.raises(InputError, match=message):
            load("celeba", label="smiling")


def test_colored_digits_mislead_a_plain_classifier():
    table, digits = load("colored_digits"), load_digits()
    pixels, labels = table.features.load(), table.labels.codes
    np.testing.assert_allclose(pixels.sum(axis=-1), digits.images * 255 / 16, atol=0.5)
    np.testing.assert_array_equal(labels, digits.target >= 5)
    green = pixels[..., 1].any(axis=(1, 2))
    assert values(table.sensitive["color"]) == np.where(green, "green", "red").tolist()
    train, validation, test = (table.fixed_split == part for part in range(3))
    agrees = green == labels
    shares = [agrees[rows].mean() for rows in (train, validation, test)]
    assert shares == pytest.approx([0.95, 0.5, 0.5], abs=0.005)
    inputs = pixels.reshape(len(pixels), -1) / 255
    right = LogisticRegression().fit(inputs[train], labels[train]).predict(inputs) == labels
    assert right[test & agrees].mean() - right[test & ~agrees].mean() > 0.3


def test_colored_mnist(raw, monkeypatch):
    ink = np.random.default_rng(0).integers(1, 256, (48, 28, 28), np.uint8)
    digits = (3 * np.arange(48) % 10).astype(np.uint8)
    # Without checksums nothing is ever downloaded.
    files = [file._replace(sha256=None) for file in colored_mnist.FILES]
    monkeypatch.setattr(colored_mnist, "FILES", files)
    for file, array in zip(files, (ink[:36], digits[:36], ink[36:], digits[36:]), strict=True):
        header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
        pack(raw, {file.place: gzip.compress(header + array.tobytes())})
    table = load("colored_mnist", image_size=28, agreement=1)
    np.testing.assert_array_equal(table.features.load().sum(axis=-1), ink)
    np.testing.assert_array_equal(table.labels.codes, digits >= 5)
    assert table.fixed_split.tolist() == 30 * [0] + 6 * [1] + 12 * [2]
    assert set(cells(table, 0)) == {("0 to 4", "red"), ("5 to 9", "green")}
    assert len(cells(load("colored_mnist", agreement=0.5), 0)) == 4


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("celeba", {"sensitive_as_input": True}, "set frozen to true"),
        ("utkface", {"gamma": 2, "split": [0.6, 0.2, 0.2]}, "gamma shapes the official split"),
        ("colored_digits", {"split": [0.6, 0.2, 0.2]}, "the set's own split"),
        ("image_folder", {"path": "a", "label": "y", "split": "official"}, "needs split_column"),
        ("catdog", {"drop": ["color"]}, "no key 'drop'"),
    ],
)
def test_options_that_cannot_apply_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        DATA_SETS[name].parse(options, "data")


def test_options_that_act_after_loading_share_a_table():
    changed = DATA_SETS["utkface"](augment="flip", label_noise=0.1)
    assert changed.before_splitting() == DATA_SETS["utkface"]().before_splitting()


def test_the_real_utkface():
    folder = os.environ.get("FAIRJAX_DATA_DIR")
    if not folder or not Path(folder, "utkface").exists():
        pytest.skip("needs utkface under FAIRJAX_DATA_DIR")
    table = load("utkface")
    assert sorted(cells(table, 0).values()) == [1000, 1000, 4000, 4000]
    assert [*cells(table, 1).values(), *cells(table, 2).values()] == 8 * [600]
    assert table.row_ids[-1] < 23_708
