"""A work directory on gs://, with a store in memory that has neither folders nor renaming."""

import importlib.machinery
import io
import sys
import threading
import types

import pandas as pd
import pytest
from etils.epath import backend
from fsspec.implementations.memory import MemoryFileSystem
from orbax.checkpoint._src.path import gcs_utils

from fairjax import report
from fairjax.errors import StoppedError
from fairjax.experiment import SavedModel
from tests.helpers import config_for, results, run

WORKDIR = "gs://bucket/w"


class Bucket(MemoryFileSystem):
    cachable = False

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs://"))

    def mkdir(self, *_, **__):
        pass

    def glob(self, path):
        return [name.lstrip("/") for name in super().glob(path)]

    def mv(self, *_, **__):
        pytest.fail("A bucket cannot rename atomically.")


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    bucket = Bucket()
    bucket.store, bucket.pseudo_dirs = {}, [""]
    gcsfs = types.SimpleNamespace(__spec__=importlib.machinery.ModuleSpec("gcsfs", None))
    monkeypatch.setitem(sys.modules, "gcsfs", gcsfs)
    monkeypatch.setenv("EPATH_USE_TF", "0")
    monkeypatch.setattr(type(backend.fsspec_backend), "_get_filesystem", lambda *_: bucket)
    # Orbax would ask Google what kind of bucket it is.
    monkeypatch.setattr(gcs_utils, "_get_bucket_info", lambda _: gcs_utils._BucketInfo())
    monkeypatch.chdir(tmp_path)
    return bucket


def test_a_job_stops_resumes_reruns_and_is_reported(tmp_path, bucket):
    config = config_for(tmp_path, methods=["dynamic", "iffair_diverse"])
    run(config, tmp_path / "local")
    stop, epochs = threading.Event(), []

    def watch(run, fit, entry):
        epochs.append(entry["epoch"])
        if len(epochs) == 3:
            stop.set()

    with pytest.raises(StoppedError):
        run(config, WORKDIR, workers=1, stop=stop, on_log=watch, checkpoint_seconds=0)
    (saved,) = (name for name in bucket.store if name.endswith("arrays.npz"))
    bucket.pipe(saved.replace("/3/", "/4/"), b"PK")  # Without the mark of a complete one.
    run(config, WORKDIR, workers=1, on_log=watch, checkpoint_seconds=0)
    assert epochs == [1, 2, 3, 4, 5, 6] * 2

    run(config, WORKDIR, rerun=["iffair_diverse"], on_log=watch)
    assert len(epochs) == 3 * 6
    found = pd.read_csv(io.BytesIO(bucket.cat(f"{WORKDIR}/results.csv")))
    pd.testing.assert_frame_equal(found.drop(columns="train_seconds"), results(tmp_path / "local"))
    assert not [name for name in bucket.store if "checkpoints" in name]
    assert SavedModel.load(f"{WORKDIR}/runs/dynamic/default/seed-0").classes == ("0", "1")
    assert report.main([WORKDIR]) == 0
    assert "Losses in training" in (tmp_path / "report/report.html").read_text("utf-8")
    assert {path.name for path in tmp_path.iterdir()} == {"loans.csv", "local", "report"}
