import os
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fairjax.data import ImageStore, cache_folder
from fairjax.data.images import content, store
from fairjax.data.images.records import Example, write_records
from fairjax.errors import InputError
from tests.data.images.files import SMALL, birds, faces, load, numbered, numbers, pack
from tests.helpers import python

LOAD = f"""
import sys
from fairjax.data import DATA_SETS, load_table
table = load_table(DATA_SETS["utkface"](image_size=8, **{SMALL}))
print(table.features.load().sum(), *sys.modules)
"""
HEAVY = {"tensorflow_datasets", "grain", "PIL", "sklearn", "pandas"}


def test_two_processes_prepare_once_and_a_third_imports_nothing_heavy(raw):
    pack(raw / "utkface/UTKFace.zip", faces())
    announce = """
import sys
def announce(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, file=sys.stderr)
        raise RuntimeError("Preparing needs no network.")
    if event == "os.rename" and str(arguments[0]).endswith(".partial"):
        print("finished", file=sys.stderr)
sys.addaudithook(announce)
"""
    processes = [python("-c", announce + LOAD) for _ in range(2)]
    outputs, errors = zip(*(process.communicate() for process in processes), strict=True)
    assert "".join(errors).split() == ["finished"] * 2  # The records, and the pixels.
    warm = python("-c", LOAD).communicate()[0].split()
    total = str(64 * (sum(range(64)) + 7 * 64))
    assert [output.split()[0] for output in outputs] == [total, total] == [warm[0]] * 2
    assert not HEAVY & set(warm)


@pytest.mark.parametrize("stage", ["records", "8px"])
def test_a_killed_preparation_is_done_again(raw, stage):
    pack(raw / "utkface/UTKFace.zip", faces())
    die = f"""
import os, sys
def die(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith("{stage}.partial"):
        os.kill(os.getpid(), {signal.SIGKILL})
sys.addaudithook(die)
"""
    process = python("-c", die + LOAD)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    (partial,) = cache_folder().rglob("*.partial")
    for file in filter(os.path.isfile, partial.rglob("*")):
        file.write_bytes(bytes(file.stat().st_size))
    assert numbers(load("utkface", **SMALL)) == list(range(64))
    assert not partial.exists()


def test_hashes_are_remembered_but_no_edit_is_missed(raw, monkeypatch):
    options, image = birds(raw), raw / "kind1/23.png"
    monkeypatch.setattr(content, "_TICK_NANOSECONDS", 0)
    before, status = load("image_folder", **options), image.stat()
    with monkeypatch.context() as patch:
        patch.setattr(content, "sha256_of", None)
        assert load("image_folder", **options).sha256 == before.sha256
    image.write_bytes(numbered(25))
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert image.stat().st_size == status.st_size
    after = load("image_folder", **options)
    assert (numbers(before)[0], numbers(after)[0]) == (23, 25)
    assert after.sha256 != before.sha256
    larger = load("image_folder", **options, image_size=9)
    assert len({table.features.folder for table in (before, after, larger)}) == 3


def test_a_cache_that_is_damaged_or_cannot_be_written_is_named(raw):
    options = birds(raw)
    cache_folder().touch()
    with pytest.raises(InputError, match="FAIRJAX_CACHE_DIR moves it"):
        load("image_folder", **options)
    cache_folder().unlink()
    load("image_folder", **options).features.file.write_bytes(b"short")
    with pytest.raises(InputError, match="8px is damaged"):
        load("image_folder", **options)


def test_rows_are_read_in_any_order_from_many_threads(tmp_path):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (2000, 16, 16, 3), np.uint8)
    pixels.tofile(tmp_path / store.PIXELS)
    images = ImageStore.open(tmp_path, 2000, 16)
    assert (images.shape, images.nbytes, len(images)) == (pixels.shape, pixels.nbytes, 2000)
    batches = rng.integers(0, 2000, (40, 100))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(images.take, batches)), pixels[batches])
    assert images.take(np.array([], int)).shape == (0, 16, 16, 3)
    tracemalloc.start()
    for batch in batches:
        images.take(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 10


def test_writing_records_holds_few_images_at_a_time(tmp_path):
    def peak_bytes(count):
        def examples():
            return (Example(str(i), bytes(100_000), {}) for i in range(count))

        tracemalloc.start()
        write_records(examples, tmp_path / str(count))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    write_records(lambda: [Example("imports", b"", {})], tmp_path / "first")
    assert peak_bytes(200) < peak_bytes(20) + 2_000_000
