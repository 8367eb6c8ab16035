import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from fairjax import report
from fairjax.reporting import columns
from tests.helpers import contents, python
from tests.reporting.workdirs import add_run


@pytest.fixture(autouse=True)
def run_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_run(Path("runs/a"), "jtt", finished=False)
    add_run(Path("runs/empty"), finished=False)
    return add_run(Path("runs/a"), metrics={"eo_mean": 0.125})


def test_the_command_leaves_its_inputs_alone_and_needs_no_jax(tmp_path):
    before = contents(tmp_path / "runs")
    process = python("-X", "importtime", "-m", "fairjax.report", "runs/a", "--svg", cwd=tmp_path)
    printed, imports = process.communicate()
    assert process.returncode == 0
    assert "70.0" in printed
    assert "Missing: jtt, seed 0." in printed
    assert " jax" not in imports
    assert contents(tmp_path / "runs") == before
    written = contents(tmp_path / "report")
    assert ET.fromstring(written.pop(str(Path("plots/frontier-sex.svg")))).tag.endswith("}svg")
    assert written.keys() == {"report.html", "tables.md", "tables.tex"}


@pytest.mark.parametrize(("kind", "file"), [("markdown", "tables.md"), ("latex", "tables.tex")])
def test_only_the_chosen_tables_reach_standard_output(capsys, kind, file):
    assert report.main(["runs/a"]) == 0  # An earlier report is replaced.
    capsys.readouterr()
    assert report.main(["runs/a", "--format", kind, "--metrics", "images,auc"]) == 0
    printed = capsys.readouterr().out
    assert printed == Path("report", file).read_text("utf-8")
    assert "12.5" in printed
    assert "70.0" not in printed


def test_other_methods_can_be_left_out(capsys):
    add_run(Path("runs/a"), "focal")
    assert report.main(["runs/a", "--methods", "focal"]) == 0
    printed = capsys.readouterr().out
    assert "focal used" in printed
    assert "erm used" not in printed
    assert "jtt" not in printed


def refused(capsys, arguments, message):
    before = contents(Path())
    assert report.main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert contents(Path()) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "WORKDIR"),
        ("nowhere", "There is no folder nowhere"),
        ("runs", f"such as {str(Path('runs/a'))!r}"),
        ("runs/a runs/../runs/a", "given twice"),
        ("runs/empty", "No run has finished"),
        ("runs/a --metrics eo_men", "Did you mean 'eo_mean'"),
        ("runs/a --methods erm,jt", "Did you mean 'jtt'"),
        ("runs/a --format pdf", "invalid choice"),
        ("runs/a --output runs/a", "is a work directory"),
        ("runs/a --output runs/a/fairjax.json", "Cannot write"),
    ],
)
def test_bad_input_is_refused(capsys, arguments, message):
    refused(capsys, arguments, message)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("result.json", b"{"),
        ("log.csv", b"\xff\xfe"),
        ("../../../../fairjax.json", b'{"format": 1, "versions": {}, "methods": {"erm": {}}}'),
    ],
)
def test_a_damaged_file_is_named(capsys, run_folder, name, content):
    (run_folder / name).write_bytes(content)
    refused(capsys, "runs/a", f"{Path(name).name} is damaged")


def test_someone_elses_files_are_never_overwritten(capsys):
    Path("tables.tex").write_text("mine")
    refused(capsys, "runs/a --output .", "would overwrite 'tables.tex'")


def test_the_help_names_every_set_of_metrics(capsys):
    with pytest.raises(SystemExit):
        report.main(["--help"])
    assert ", ".join(columns.SETS) in " ".join(capsys.readouterr().out.split())
