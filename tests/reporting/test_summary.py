import numpy as np
import pytest
import scipy.stats

from fairjax.reporting import summary, terminal


def row(method, seed, accuracy, attribute="sex", noise=0, model="mlp", epochs=1):
    point = {"data": {"noise": noise}, "fitting": {"model.name": model, "train.epochs": epochs}}
    access = {"sensitive_use": "none", "sensitive_as_input": False, "selection": "last"}
    identity = {"method": method, "name": method, "setting": str(point), "point": {}} | point
    return identity | access | {"seed": seed, "attribute": attribute, "accuracy": accuracy}


def test_differences_are_paired_by_seed():
    erm, dynamic = [0.6, 0.7, 0.9, 0.5], [0.58, 0.69, 0.85]
    rows = [row("erm", *pair) for pair in enumerate(erm)]
    rows += [row("dynamic", *pair) for pair in reversed(list(enumerate(dynamic)))]
    baseline, series = summary.by_attribute(rows)["sex"]
    assert baseline.estimate("accuracy") == pytest.approx((np.mean(erm), scipy.stats.sem(erm), 4))
    differences = np.subtract(dynamic, erm[:3])
    expected = (differences.mean(), scipy.stats.sem(differences), 3)
    changes = series.changes(baseline, "accuracy")
    assert summary.Estimate.across([changes]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("recipe", "baseline"),
    [
        ({}, 0),
        ({"noise": 1}, 1),
        ({"model": "linear"}, 2),
        ({"epochs": 9}, 3),
        ({"noise": 1, "epochs": 9}, 1),
        ({"noise": 2}, None),
        ({"noise": 1, "model": "linear"}, None),
    ],
)
def test_a_method_is_compared_with_erm_on_its_own_data_and_model(recipe, baseline):
    erms = [{}, {"noise": 1}, {"model": "linear"}, {"epochs": 9}]
    rows = [*(row("erm", 0, 1, **erm) for erm in erms), row("dynamic", 0, 1, **recipe)]
    *erms, dynamic = series = summary.by_attribute(rows)["sex"]
    assert summary.baseline_of(dynamic, series) == (None if baseline is None else erms[baseline])
    assert summary.baseline_of(erms[3], series) is None


def test_the_table_shows_text_as_text_and_says_what_is_undefined(capsys):
    rows = [row("erm", 0, 0.5, "[b]:cat:"), row("erm", 1, None, "[b]:cat:")]
    terminal.print_summary(
        [one | {"sensitive_as_input": True} for one in rows], terminal.plain_console()
    )
    printed = capsys.readouterr().out
    for expected in ("By [b]:cat:", "50.0 (1 of 2 seeds)", "undefined", "columns as inputs"):
        assert expected in printed
    assert "no sensitive labels" not in printed
