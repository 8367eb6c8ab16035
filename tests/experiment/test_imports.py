"""A user's own methods, models and data sets."""

import contextlib
import sys
from unittest import mock

import pytest
import yaml

from fairjax.data import DATA_SETS
from fairjax.errors import InputError
from fairjax.experiment import SavedModel, Workdir, load_config, make_plan, run_experiment
from fairjax.experiment.imports import import_all
from fairjax.main import main
from fairjax.methods import METHODS
from fairjax.models import registry
from tests.helpers import mesh_of

FILES = {
    "own_method.py": """
from fairjax.methods import register

@register("mine", sensitive_use="none")
def mine(options, data, trainer):
    return trainer.fit()
""",
    "own_model.py": """
from fairjax.models import Linear, register

@register
class Mine(Linear):
    name: str = "mine"
""",
    "own_data.py": """
from fairjax.data import FrameTable, register
from tests.helpers import loans

@register
class Mine(FrameTable):
    name: str = "mine"
    label: str = "y"
    rows: int = 100

    def frame(self):
        return loans(self.rows)
""",
    "my.yaml": """
imports: [own_method.py, own_model.py, own_data.py]
data: mine
model: mine
methods: [mine]
train: {epochs: 1}
seeds: 1
""",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@contextlib.contextmanager
def own_process(folder):
    """Forgets afterwards what was imported from `folder`."""
    with contextlib.ExitStack() as stack:
        for table in (METHODS, DATA_SETS, registry.MODELS, registry._ALL):
            stack.enter_context(mock.patch.dict(table))
        stack.enter_context(mock.patch.object(sys, "path", list(sys.path)))
        before = set(sys.modules)
        try:
            yield
        finally:
            for name in sys.modules.keys() - before:
                if str(folder) in str(vars(sys.modules[name]).get("__file__")):
                    del sys.modules[name]


def open_workdir(folder, overrides=None, config="my.yaml", train=False):
    with own_process(folder):
        plan = make_plan(load_config(folder / config, overrides), mesh_of(1))
        (workdir := Workdir(folder / "w")).open(plan)
        return run_experiment(plan, workdir) if train else plan


@pytest.mark.parametrize("order", [1, -1])
def test_a_module_runs_once_however_it_is_named(folder, order):
    (folder / "neighbour.py").write_text("import own_method")
    sources = [str(folder / "own_method.py"), "own_method", str(folder / "neighbour.py")]
    with own_process(folder):
        sys.path.append(str(folder))
        import_all(2 * sources[::order])
        assert "mine" in METHODS


def test_a_file_hides_no_module_of_its_name(folder):
    (folder / "own_method.py").rename(folder / "yaml.py")
    with own_process(folder):
        import_all([str(folder / "yaml.py")])
        assert ("mine" in METHODS, sys.modules["yaml"]) == (True, yaml)


def test_the_imports_of_all_files_and_of_the_flag_are_recorded(folder, monkeypatch):
    (folder / "sub").mkdir()
    (folder / "sub/extra.py").touch()
    (folder / "sub/heir.yaml").write_text("{extends: ../my.yaml, imports: extra.py}")
    monkeypatch.chdir(folder)
    with own_process(folder):
        config = load_config("sub/heir.yaml", imports=["own_data.py", "json"])
        files = ["own_method.py", "own_model.py", "own_data.py", "sub/extra.py"]
        assert config.resolved()["imports"] == [*(str(folder / file) for file in files), "json"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\n1 / 0", "bad.py, line 2: ZeroDivisionError: division by zero. Mend"),
        ("x = 1\ndef f(:", "bad.py, line 2: SyntaxError"),
        ("import no_such_module", "bad.py, line 1: ModuleNotFoundError"),
        ("import json\njson.loads('{')", "bad.py, line 2: JSONDecodeError"),
        ("raise SystemExit('two\\nlines')", "bad.py, line 1: SystemExit: two lines"),
        (FILES["own_method.py"].replace('"mine"', '"erm"'), "line 4: There is already a method"),
        (FILES["own_model.py"].replace('"mine"', '"mlp"'), "line 4: There is already a model"),
        (FILES["own_data.py"].replace('"mine"', '"adult"'), "line 5: There is already a data set"),
        (FILES["own_data.py"].replace('name: str = "mine"', ""), "has no name"),
        (FILES["own_data.py"].replace("def frame", "def fram"), "lacks 'frame'"),
        (FILES["own_data.py"].replace("FrameTable", "DataOptions"), "Derive it from FrameTable"),
    ],
)
def test_a_faulty_module_gives_status_2_and_its_line(folder, capsys, text, message):
    (folder / "bad.py").write_text(text)
    with own_process(folder):
        assert main(["--list", "--import", str(folder / "bad.py")]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n")) == ("", 1)


@pytest.mark.parametrize(
    ("file", "kind"),
    [("own_method.py", "method"), ("own_model.py", "model"), ("own_data.py", "data set")],
)
def test_an_edit_makes_runs_stale(folder, file, kind):
    open_workdir(folder)
    open_workdir(folder)
    (folder / file).write_text(FILES[file] + "# Edited.\n")
    with pytest.raises(InputError, match=f"the code of {kind} 'mine' has been edited"):
        open_workdir(folder)


def test_a_sweep_over_an_option_of_a_data_set_may_change(folder):
    for rows in (100, 120):
        (table,) = open_workdir(folder, {"sweep.data.rows": str(rows)}).tables
        assert len(table.row_ids) == rows


def test_only_running_the_stored_config_imports_its_code(folder):
    outcome = open_workdir(folder, train=True)
    assert Workdir(folder / "w").results() == outcome.results
    with pytest.raises(InputError, match="Import the module that registers it"):
        SavedModel.load(folder / "w/runs/mine/default/seed-0")
    assert "mine" not in METHODS
    assert open_workdir(folder, config="w/config.yaml", train=True).results == outcome.results
