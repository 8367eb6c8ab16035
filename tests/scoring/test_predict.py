import json
import re
import shutil

import fairlearn.metrics as fl
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk

from fairjax import audit, predict
from fairjax.data import delimited, draw_rows, parquet
from fairjax.data.raw import sha256_of
from tests.helpers import config_for, contents, digits_config, loans, plan_for, python, run

ADDED = ["prediction", "probability_repaid", "probability_defaulted"]


def applications(rows=400, seed=0):
    frame = loans(rows, seed, offset=1.0)
    days = pd.to_timedelta(np.arange(rows) // 4, "D")
    frame.insert(0, "id", [f"0{number:05}x" for number in range(rows)])
    frame.insert(1, "applied", pd.Timestamp("2024-03-01") + days)
    frame.loc[::17, "debt"] = np.nan
    return frame.assign(y=frame.y.map({0: "repaid", 1: "defaulted"}))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    methods = ["class_balanced", "two_nb"]
    config = config_for(folder, applications(), {"positive": "defaulted"}, methods=methods)
    run(config, folder / "w")
    return folder / "w", config


@pytest.fixture
def score(trained, tmp_path, capsys):
    """Runs the command on a file or a frame. Returns the output's path, or else the error."""

    def score(source, *more, output="scored.csv", status=0):
        if isinstance(source, pd.DataFrame):
            source.to_csv(tmp_path / "new.csv", index=False)
            source = tmp_path / "new.csv"
        words = ["--workdir", trained[0], "--method=class_balanced", "--input", source]
        found = predict.main(list(map(str, [*words, "--output", tmp_path / output, *more])))
        score.err = capsys.readouterr().err
        assert found == status, score.err
        return score.err if status else tmp_path / output

    return score


@pytest.mark.parametrize("method", ["class_balanced", "two_nb"])
def test_the_test_rows_reproduce_the_runs_results(trained, score, method):
    folder, config = trained
    test = draw_rows(plan_for(config).tables[0], (0.6, 0.2, 0.2), 0)[2].positions
    scored = pd.read_csv(score(applications().iloc[test], f"--method={method}"))
    row = pd.read_csv(folder / "results.csv").set_index("method").loc[method]
    actual, decided = scored.y == "defaulted", scored.prediction == "defaulted"
    assert row.accuracy == pytest.approx(sk.accuracy_score(actual, decided))
    assert row.eo_max == pytest.approx(
        fl.equalized_odds_difference(actual, decided, sensitive_features=scored.sex)
    )
    assert row.brier == pytest.approx(sk.brier_score_loss(actual, scored.probability_defaulted))
    assert ((scored.probability_defaulted > row.calibrated_threshold) == decided).all()
    groups = pd.read_csv(folder / "groups.csv").query("method == @method & `class` == 'defaulted'")
    means = scored.assign(actual=actual).groupby("sex")[["probability_defaulted", "actual"]].mean()
    np.testing.assert_allclose(groups[["predicted_rate", "observed_rate"]], means, atol=1e-6)


def test_probabilities_match_the_rate_of_the_validation_rows(trained, score):
    validation = draw_rows(plan_for(trained[1]).tables[0], (0.6, 0.2, 0.2), 0)[1].positions
    scored = pd.read_csv(score(applications().iloc[validation]))
    observed = (scored.y == "defaulted").mean()
    assert scored.probability_defaulted.mean() == pytest.approx(observed, abs=0.005)


def test_rows_order_and_values_are_kept(score):
    frame = applications(6).astype(str).assign(income=["007", "1e2", "", " 41 ", "$42.50", "n/a"])
    frame["note"] = ["=1+1", 'say "hi", twice', "two\nlines", "-5", "Zoë", "NA"]
    scored = pd.read_csv(score(frame), dtype=str, keep_default_na=False)
    assert list(scored) == [*frame, *ADDED]
    pd.testing.assert_frame_equal(scored[list(frame)], frame.fillna(""), check_dtype=False)
    assert "'income', 2 of 6 rows have no value" in score.err


def as_people_save_it(frame, path):
    shouting = frame.rename(columns=lambda name: f" {name.upper()} ").iloc[:, ::-1]
    shouting[" REGION "] = frame.region.str.title() + " "
    text = shouting.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M")
    header, *lines = text.splitlines()
    lines = ["Anträge;;;;;;", "", header, *lines[:9], ";;;;;;", "", *lines[9:]]
    path.write_bytes("\r\n".join(lines).encode("cp1252"))


SAVERS = {
    "a.csv": as_people_save_it,
    "b.csv.gz": lambda frame, path: frame.to_csv(path, date_format="%d/%m/%Y"),
    "c.txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "e.xlsx": lambda frame, path: frame.to_excel(path, startrow=2),
    "d.parquet": lambda frame, path: frame.astype({"region": "category"}).to_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_any_way_of_saving_gives_the_same_predictions(score, tmp_path, monkeypatch, name):
    frame = applications(seed=1)
    expected = pd.read_csv(score(frame))[ADDED]
    # The first block's dates would not show whether the day comes first.
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1500)
    SAVERS[name](frame, tmp_path / name)
    scored = pd.read_parquet(score(tmp_path / name, output="scored.parquet"))
    pd.testing.assert_frame_equal(scored[ADDED], expected, check_dtype=False, atol=1e-6)


def test_blocks_of_fewer_rows_than_columns_are_gathered(score, monkeypatch):
    expected = score(applications(seed=1)).read_bytes()
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 250)
    assert score(applications(seed=1)).read_bytes() == expected


def test_csv_is_written_for_the_spreadsheet_that_saved_the_input(score, tmp_path):
    as_people_save_it(applications(), tmp_path / "a.csv")
    output = score(tmp_path / "a.csv")
    assert output.read_bytes().startswith(b"\xef\xbb\xbfY;SEX;")
    scored = pd.read_csv(output, sep=";", decimal=",")
    np.testing.assert_allclose(scored[ADDED[1:]].sum(axis=1), np.ones(400), atol=1e-6)


def test_parquet_keeps_its_types_and_its_text_stays_text_in_csv(score, tmp_path):
    frame = applications(3).assign(note=["=1+1", "-5", "+cmd|x"]).set_index("id")
    frame.to_parquet(tmp_path / "new.parquet")
    scored = pd.read_parquet(score(tmp_path / "new.parquet", output="scored.parquet"))
    pd.testing.assert_frame_equal(scored[list(frame)], frame)
    notes = pd.read_csv(score(tmp_path / "new.parquet", output="scored.csv.gz")).note
    assert notes.tolist() == ["'=1+1", "-5", "'+cmd|x"]


@pytest.mark.parametrize("name", ["case", None])
def test_a_range_index_and_durations_reach_the_output(score, tmp_path, monkeypatch, name):
    monkeypatch.setattr(parquet, "_PART_VALUES", 20)
    waits = pd.to_timedelta([95_400, -90.25, 0, None, 0.5], "s")
    frame = applications(5).assign(wait=waits).set_axis(pd.RangeIndex(70, 80, 2, name=name))
    frame.to_parquet(tmp_path / "new.parquet")
    scored = pd.read_csv(score(tmp_path / "new.parquet"))
    assert scored[name or "__index_level_0__"].tolist() == list(frame.index)
    assert scored.wait[0] == "26:30:00"
    np.testing.assert_array_equal(pd.to_timedelta(scored.wait), waits)
    scored = pd.read_parquet(score(tmp_path / "new.parquet", output="scored.parquet"))
    pd.testing.assert_frame_equal(scored[list(frame)], frame)


def test_messages_name_this_commands_options_and_leave_the_users_words_alone(score, tmp_path):
    frame = applications(3).assign(income="1.412", debt=1)
    frame.to_csv(tmp_path / "data.path", sep=";")
    assert "Set --decimal to" in score(tmp_path / "data.path", status=2)
    assert "data.path is not a workbook" in score(tmp_path / "data.path", "--sheet=a", status=2)
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        frame.to_excel(book, sheet_name="a")
        frame.to_excel(book, sheet_name="b")
    assert "Choose the sheet (--sheet)" in score(tmp_path / "two.xlsx", status=2)


def test_a_workbooks_numbers_stay_whole_and_have_one_decimal_mark(score, tmp_path):
    accounts = ["12345678901234", "7"]
    frame = applications(2).assign(account=list(map(int, accounts)))
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    scored = pd.read_csv(score(tmp_path / "new.xlsx", "--decimal=,"), dtype={"account": str})
    assert scored.account.tolist() == accounts
    np.testing.assert_allclose(scored.income, frame.income)
    np.testing.assert_allclose(scored[ADDED[1:]].sum(axis=1), 1, atol=1e-6)


def test_parquet_is_not_given_two_columns_of_one_name(score):
    frame = applications(3).assign(a=1, b=2).rename(columns={"b": "a"})
    assert "two columns named 'a'" in score(frame, output="scored.parquet", status=2)


def test_rows_without_a_known_group_are_counted(score):
    score(applications(4).assign(sex=["f", "M", "x", None]), "--method=two_nb")
    assert "2 rows have no 'sex' that it knows" in score.err


def test_an_unseen_category_is_scored_and_counted(score):
    scored = pd.read_csv(score(applications(3).assign(region=["east", "north", "east"])))
    assert scored[ADDED].notna().all(axis=None)
    assert "'region', 2 of 3 rows have a category" in score.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop(columns=["debt", "region"]), "no column 'debt', 'region'"),
        (lambda f: f.drop(columns="applied"), "no column 'applied', which the model reads"),
        (lambda f: f.rename(columns={"income": "incme"}), "Did you mean 'incme'"),
        (lambda f: f.assign(Income=1).rename(columns={"Income": "income"}), "two columns named"),
        (lambda f: f.assign(Prediction=1), "has a column 'Prediction' already"),
        (lambda f: f.assign(debt=[*[1] * 399, "-"]), "'debt', but data row 400 has '-'"),
        (lambda f: f.assign(debt=[*[1] * 399, "inf"]), "inf in data row 400"),
        (lambda f: f.assign(applied=45000), "reads dates in column 'applied'"),
        (lambda f: f.assign(income=f.applied), "reads numbers in column 'income'"),
        (lambda f: f.assign(applied="03/04/2024"), "could put the day or the month first"),
    ],
)
def test_bad_input_is_named_and_the_last_output_stays(
    score, tmp_path, monkeypatch, change, message
):
    before = score(applications()).read_bytes()
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1500)
    error = score(change(applications()), status=2)
    assert (message in error, "data." in error, error.count("\n")) == (True, False, 1), error
    assert {path.name for path in tmp_path.iterdir()} == {"new.csv", "scored.csv"}
    assert (tmp_path / "scored.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("new.csv", "is the input"),
        ("link.csv", "is the input"),
        ("mine.csv", "holds no predictions"),
        ("theirs.csv", "holds no predictions"),
        ("scored.xlsx", "End --output in"),
    ],
)
def test_only_an_earlier_output_is_replaced(score, tmp_path, output, message):
    score(applications(5))
    (tmp_path / "link.csv").symlink_to("new.csv")
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    (tmp_path / "theirs.csv").write_text("id,prediction\n1,2\n")
    before = contents(tmp_path)
    assert message in score(tmp_path / "new.csv", output=output, status=2)
    assert contents(tmp_path) == before
    assert len(pd.read_csv(score(applications(7)))) == 7


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method=two_bn"], "Did you mean 'two_nb'"),
        (["--seed=3"], "has no seed 3"),
        (["--setting=x"], "'default'"),
        (["--method=two_nb", "--attribute=race"], "'sex'"),
        (["--workdir=nowhere"], "There is no folder nowhere"),
        (["--input=absent.csv"], "There is no file absent.csv"),
    ],
)
def test_a_run_that_is_not_there_is_named(score, flags, message):
    assert message in score(applications(3), *flags, status=2)


def test_an_exported_model_needs_nothing_else(trained, score, tmp_path):
    folder, config = trained
    expected = score(applications(seed=1), "--export", tmp_path / "model").read_bytes()
    assert "exists already" in score(applications(seed=1), "--export", tmp_path / "model", status=2)
    moved = shutil.move(tmp_path / "model", tmp_path / "elsewhere")
    words = ("--model", moved, "--input=new.csv", "--output=again.csv")
    # On one device, not four.
    out, err = python("-Ximporttime", "-m", "fairjax.predict", *words, cwd=tmp_path).communicate()
    assert ("Scored 400 rows" in out, "fairjax.scoring.files" in err) == (True, True)
    assert not re.search(r"fairjax\.(methods|data\.(sources|images\.options))", err)
    again, expected = pd.read_csv(tmp_path / "again.csv"), pd.read_csv(tmp_path / "scored.csv")
    pd.testing.assert_frame_equal(again, expected, atol=1e-6)

    ours, theirs = ((one / "results.csv").read_text().splitlines() for one in (moved, folder))
    assert ours == theirs[:2]
    result = json.loads((moved / "result.json").read_text())
    assert result["data"]["sha256"] == sha256_of(folder.parent / "loans.csv")
    assert not any(config["data"]["path"].encode() in data for data in contents(moved).values())
    with np.load(moved / "model.npz", allow_pickle=False) as arrays:
        assert {array.dtype.kind for array in arrays.values()} == {"f"}


def test_a_model_that_a_method_builds_opens_in_a_new_process(trained):
    (run,) = trained[0].glob("runs/two_nb/*/seed-0*")
    code = (
        f"from fairjax.experiment import SavedModel; print(SavedModel.load({str(run)!r}).classes)"
    )
    assert "'defaulted'" in python("-c", code).communicate()[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.npz", "PK", "model.npz is missing or damaged"),
        ("model.json", "{}", "model.json is damaged"),
        ("model.json", '{"format": 99}', "Upgrade fairjax"),
    ],
)
def test_a_damaged_or_later_model_is_refused(score, tmp_path, capsys, name, content, message):
    score(applications(3), "--export", tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    assert predict.main(["--model", str(tmp_path / "model"), "--export", str(tmp_path / "b")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("classes", [2, 3])
def test_an_audit_of_the_scored_test_rows_gives_the_runs_metrics(tmp_path, score, classes):
    frame = loans(classes=classes)
    frame.loc[::23, "sex"] = None
    config = config_for(tmp_path, frame, {"sensitive": ["sex", "region"]}, methods=["dynamic"])
    run(config, tmp_path / "w")
    test = draw_rows(plan_for(config).tables[0], (0.6, 0.2, 0.2), 0)[2].positions
    scored = score(frame.iloc[test], f"--workdir={tmp_path / 'w'}", "--method=dynamic")
    words = [f"--input={scored}", "--label=y", f"--output={tmp_path / 'audit.csv'}"]
    assert audit.main([*words, "--sensitive", "sex", "region"]) == 0
    found, expected = pd.read_csv(tmp_path / "audit.csv"), pd.read_csv(tmp_path / "w/results.csv")
    shared = [column for column in found if column in expected]
    assert {"accuracy", "auc", "eo_sum", "dp_gap"} < set(shared)
    pd.testing.assert_frame_equal(found[shared], expected[shared])


def test_a_model_that_reads_groups_cuts_them_as_training_did(tmp_path, score):
    frame = loans().assign(age=lambda frame: np.where(frame.sex == "f", 25, 45) + frame.index % 9)
    data = {"sensitive": ["age"], "cuts": {"age": [40]}, "drop": ["sex"]}
    config = config_for(tmp_path, frame, data, methods=["two_nb"])
    (result,) = run(config, tmp_path / "w").results
    test = draw_rows(plan_for(config).tables[0], (0.6, 0.2, 0.2), 0)[2].positions
    scored = pd.read_csv(score(frame.iloc[test], f"--workdir={tmp_path / 'w'}", "--method=two_nb"))
    brier = sk.brier_score_loss(scored.y, scored.probability_1)
    assert result.measurements[0].metrics["brier"] == pytest.approx(brier)


def test_several_classes_keep_their_numbers_and_the_likeliest_is_predicted(tmp_path, score):
    run(config_for(tmp_path, loans(classes=3), methods=["erm"]), tmp_path / "w")
    flags = (f"--workdir={tmp_path / 'w'}", "--method=erm")
    scored = pd.read_parquet(score(loans(seed=1), *flags, output="scored.parquet"))
    shares = scored[[f"probability_{number}" for number in range(3)]].to_numpy()
    np.testing.assert_array_equal(scored.prediction, shares.argmax(axis=1))


def test_a_model_of_images_is_refused(tmp_path, score):
    run(digits_config(), tmp_path / "w")
    flags = (f"--workdir={tmp_path / 'w'}", "--method=erm")
    assert "trained on images" in score(loans(), *flags, status=2)
