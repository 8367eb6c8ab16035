"""What the commands do without the parts that some installations lack."""

import shutil
import sys

import pandas as pd
import pytest

from fairjax.data import cache_folder
from fairjax.errors import InputError
from tests.data.images.files import birds, load, numbers
from tests.helpers import config_for, loans, python, save_config

NOT_ON_WINDOWS = ("array_record", "grain", "importlib_resources", "tensorflow_datasets")

# As near to Windows as another system gets. Its default encoding cannot hold all text.
AS_ON_WINDOWS = f"""
import sys
sys.modules.update(dict.fromkeys({NOT_ON_WINDOWS}))
from fairjax import FairClassifier, audit, main, predict, report
import pandas as pd

assert main.main(["--config=my.yaml", "--workdir=w", "--checkpoint-seconds=0"]) == 0
assert report.main(["w"]) == 0
assert predict.main(["--workdir=w", "--input=loans.csv", "--output=scored.csv"]) == 0
columns = ["--label=y", "--prediction=prediction", "--sensitive=性别"]
assert audit.main(["--input=scored.csv", *columns, "--output=audit.csv"]) == 0
frame = pd.read_csv("loans.csv")
x = frame[["income", "debt"]]
assert FairClassifier().fit(x, frame.y).score(x, frame.y) > 0.7
"""


def test_help_imports_no_jax():
    script = """
import contextlib, importlib, sys
for command in ("main", "predict", "audit", "report"):
    with contextlib.suppress(SystemExit):
        importlib.import_module(f"fairjax.{command}").main(["--help"])
print(*sys.modules, file=sys.stderr)
"""
    out, modules = python("-c", script).communicate()
    assert out.count("usage: python -m fairjax.") == 4
    assert {"fairjax.report", "jax", "jaxlib"} & set(modules.split()) == {"fairjax.report"}


def test_tables_need_no_image_library_and_no_unicode_terminal(tmp_path):
    frame = loans().replace({"sex": {"f": "女", "m": "男"}}).rename(columns={"sex": "性别"})
    save_config(config_for(tmp_path, frame, {"sensitive": ["性别"]}, methods=["dynamic"]), tmp_path)
    (tmp_path / "all.py").write_text(AS_ON_WINDOWS, "utf-8")
    narrow = {"PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    process = python("all.py", cwd=tmp_path, LC_ALL="C", **narrow)
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert pd.read_csv(tmp_path / "audit.csv").attribute.tolist() == ["性别"]
    assert "女" in (tmp_path / "w/report.html").read_text("utf-8")


def test_images_are_refused_without_their_libraries_unless_the_cache_has_them(
    tmp_path, monkeypatch
):
    options = birds(tmp_path / "raw")
    monkeypatch.setenv("FAIRJAX_CACHE_DIR", str(tmp_path / "elsewhere"))
    expected = numbers(load("image_folder", **options))
    monkeypatch.setenv("FAIRJAX_CACHE_DIR", str(tmp_path / "here"))
    for name in NOT_ON_WINDOWS:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InputError, match=r"needs 'array_record'.*WSL"):
        load("image_folder", **options)
    shutil.copytree(tmp_path / "elsewhere", cache_folder(), dirs_exist_ok=True)
    assert numbers(load("image_folder", **options)) == expected
    with pytest.raises(InputError, match="with --prepare on Linux"):
        load("image_folder", **options, image_size=9)
