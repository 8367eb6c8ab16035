import errno
import re
import shlex
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pandas as pd
import pytest

from fairjax.audit import main
from tests.auditing.decided import PERSON, decided
from tests.helpers import python

BASE = "--input in.csv --label y --prediction prediction --sensitive sex"
FILES = "--output audit.csv --groups groups.csv --html audit.html"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command beside in.csv, and checks that nothing it says or writes names a person."""
    monkeypatch.chdir(tmp_path)
    decided().to_csv("in.csv", index=False)

    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        files = [Path(name) for name in FILES.split()[1::2]]
        written = [file.read_text("utf-8") for file in files if file.is_file()]
        assert PERSON.lower() not in "".join([out, err, *written]).lower()
        return status, out, err

    return run


def test_writes_a_row_for_each_attribute_and_a_page(command):
    status, out, err = command(f"{BASE} race sex+age --cut age=40 --favourable 0 {FILES}")
    assert (status, err) == (0, "")
    found, frame = pd.read_csv("audit.csv", index_col="attribute"), decided()
    assert list(found.index) == ["sex", "race", "sex+age"]
    rates = frame.groupby("race").prediction.mean()
    assert found.dp_gap["race"] == pytest.approx(rates.max() - rates.min())
    assert found.impact_ratio["race"] == pytest.approx((1 - rates.max()) / (1 - rates.min()))
    assert "m & 40 or over" in set(pd.read_csv("groups.csv").group)

    page = Path("audit.html").read_text("utf-8")
    women = frame.query("sex == 'f' and y == 1").prediction
    tpr = f"{100 * women.mean():.1f} ({women.sum()}/{len(women)})"
    interval = f"{100 * found.eo_sum_low['sex']:.1f} to {100 * found.eo_sum_high['sex']:.1f}"
    assert all(text in shown for text in (tpr, interval) for shown in (out, page))
    assert len([ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]) == 3


def test_every_way_of_saving_gives_the_same_audit(command):
    frame, line = decided(), "--label y --score score --threshold 0.5 --sensitive sex race"
    messy = frame.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    Path("messy.csv").write_text(f"Loans of May\n\n{messy};;;;;;\n", "utf-16", newline="\r\n")
    frame.to_parquet("in.parquet")
    frame.to_csv("in.csv.gz")
    frame.to_excel("in.xlsx", sheet_name="May", index=False)
    found = set()
    for file in ("in.csv", "messy.csv", "in.parquet", "in.csv.gz", "in.xlsx --sheet May"):
        assert command(f"--input {file} {line} --output audit.csv")[::2] == (0, "")
        found.add(Path("audit.csv").read_text().lower())
    assert len(found) == 1


def test_a_limit_sets_the_status_and_files_are_still_written(command):
    assert command(f"{BASE} --limit dp_gap=0.9 eo_sum=1.5")[0] == 0
    status, out, err = command(f"{BASE} --limit dp_gap=0.9 --limit tpr_gap=0.01 {FILES}")
    assert (status, err) == (1, "Limit not met: tpr_gap by 'sex'.\n")
    assert "1 of 2 failed" in out
    assert "1 of 2 failed" in Path("audit.html").read_text("utf-8")
    just_above = pd.read_csv("audit.csv").dp_gap[0] + 0.01
    statuses = [command(f"{BASE} --limit dp_gap={just_above} {s}")[0] for s in ("", "--strict")]
    assert statuses == [0, 1]


def test_users_text_stays_text(command):
    groups = {"a": "=1+1", "b": "<script>alert(1)</script>", "c": "[bold]\x1b[2Jc"}
    frame = decided().replace({"race": groups}).rename(columns={"race": "@<i>race"})
    frame.to_csv("in.csv", index=False)
    _, out, _ = command(f"{BASE} '@<i>race' {FILES}")
    assert "[bold]" in out
    assert "\x1b" not in out
    assert "'=1+1" in set(pd.read_csv("groups.csv").group)
    assert pd.read_csv("audit.csv").attribute[1] == "'@<i>race"
    page = Path("audit.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<i>", page)


def test_replaces_only_its_own_files(command):
    original = Path("in.csv").read_bytes()
    Path("soft.csv").symlink_to("in.csv")
    Path("hard.csv").hardlink_to("in.csv")
    for option in ("--output in.csv", "--groups soft.csv", "--html hard.csv"):
        status, _, err = command(f"{BASE} {option} --overwrite")
        assert (status, "is the input" in err) == (2, True)
    assert Path("in.csv").read_bytes() == original

    Path("audit.html").write_text("mine")
    assert "--overwrite" in command(f"{BASE} {FILES}")[2]
    assert Path("audit.html").read_text() == "mine"
    assert not Path("audit.csv").exists()
    assert command(f"{BASE} {FILES} --overwrite")[0] == 0
    Path("audit.csv").chmod(0o600)
    assert command(f"{BASE} {FILES} --seed 1")[0] == 0
    assert Path("audit.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--input gone.csv", "no file gone.csv. Give a CSV"),
        ("--label why", "--label: the table has no column 'why'"),
        ("--prediction predicton", "--prediction: the table has no .* Did you mean 'prediction'"),
        ("--sensitive sx", "--sensitive: the table has no column 'sx'"),
        ("--sensitive name", "'name' has 800 values, and the limit is 100"),
        ("--input few.csv --sensitive name", "nearly every row has its own 'name'"),
        ("--input few.csv --label name", "nearly every row has its own 'name'"),
        ("--prediction name", "nearly every row has its own 'name'"),
        ("--score name", "'name' holds no numbers"),
        ("--input headless.csv", "no column 'y'. Check the name, and the file's header"),
        ("--input ragged.csv", "the header has 7 cells and line 11 has 8"),
        ("--input stray.csv --score score", "holds numbers, but data row 4 does not. Correct"),
        ("--prediction score", "'score' holds scores"),
        ("--prediction race", "'race' has 3 values that 'y' lacks"),
        ("--prediction y", "both the --label and"),
        ("--label race --prediction sex", "2 values that 'race' lacks"),
        ("--input empty.csv", "column 'y' is empty"),
        ("--threshold 0.5", "--threshold turns a --score"),
        ("--positive 2", "--positive: there is no class '2'"),
        ("--favourable good", "--favourable: there is no class 'good'"),
        ("--limit dp=0.1", "no gap 'dp'"),
        ("--limit dp_gap", "not like dp_gap=0.1"),
        ("--limit dp_gap=10", "For 10%, write 0.1"),
        ("--limit dp_gap=nan", "from 0 to 1"),
        ("--limit dp_gap=0.1 dp_gap=0.9", "twice"),
        ("--limit impact_ratio=0.8", "--favourable"),
        ("--strict", "Add a --limit"),
        ("--cut age", "not like age=25,60"),
        ("--cut age=30", "add it to --sensitive"),
        ("--confidence 95", "such as 0.95"),
        ("--sheet May", "not a workbook"),
        ("--output .", "is a folder"),
        ("--output a.csv --groups ./a.csv", "its own file"),
        ("--output a.html", "use --html"),
        ("--output in.csv/a.csv", "Cannot write"),
        ("--input lines.json", "no header of names between commas"),
        ("--cut agee=30", "--cut: the table has no column 'agee'"),
    ],
)
def test_bad_input(command, line, message):
    few = decided(30)
    few.to_csv("few.csv", index=False)
    few.to_csv("headless.csv", index=False, header=False)
    few.to_json("lines.json", orient="records", lines=True)
    few.assign(y=None).to_csv("empty.csv", index=False)
    few.assign(score=few.score.mask(few.index == 3, PERSON)).to_csv("stray.csv", index=False)
    Path("ragged.csv").write_text(few.to_csv(index=False).replace(f"{PERSON} 9", f"A, {PERSON}"))
    status, out, err = command(f"{BASE} {line}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert re.search(message, err)
    assert not re.search(r"data\.[a-z]", err)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--score score", "needs a --threshold"),
        ("--score score --threshold nan", "finite"),
        ("--score score --threshold 0.5 --label race", "two classes, but 'race' has 3"),
        ("--limit tpr_gap=0.1", "needs the true outcomes"),
    ],
)
def test_options_that_lack_their_partner(command, line, message):
    status, _, err = command(f"--input in.csv --sensitive sex {line}")
    assert (status, message in err) == (2, True)


def test_a_full_disk_has_the_status_that_other_commands_give(command, monkeypatch):
    full = Mock(side_effect=OSError(errno.ENOSPC, "No space left"))
    monkeypatch.setattr("fairjax.storage.write_atomically", full)
    status, _, err = command(f"{BASE} {FILES}")
    assert (status, "No space left" in err, "run the command again" in err) == (1, True, True)


def test_the_process_loads_nothing_of_training(tmp_path):
    decided().replace({"f": "女"}).to_csv(tmp_path / "in.csv", index=False)
    line = f"-X importtime -m fairjax.audit {BASE} {FILES} --limit dp_gap=0"
    process = python(*line.split(), cwd=tmp_path, PYTHONIOENCODING="ascii")
    out, err = process.communicate()
    assert (process.returncode, "1 of 1 failed" in out) == (1, True)
    imported = set(re.findall(r"\| +([\w.]+)", err))
    assert "pyarrow" in imported
    assert not imported & {"jax", "pandas", "sklearn", "pydantic", "fairjax.data.images"}
