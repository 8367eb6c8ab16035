import math
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from fairjax.reporting import summary, svg, tradeoffs, training
from fairjax.reporting.records import Measurement
from tests.reporting.workdirs import add_run, merged, page_of, tooltips


def series_of(path):
    return summary.by_attribute(merged(path).rows)["sex"]


def places(trace):
    return [(point.x, point.y) for point in trace.points]


def test_the_frontier_is_what_no_other_point_beats():
    pairs = {*map(tuple, np.random.default_rng(0).integers(0, 30, (40, 2)).tolist())}
    unbeaten = [
        p for p in pairs if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in pairs)
    ]
    points = [svg.Point(*pair) for pair in [*pairs, (math.nan, 99)]]
    assert [point[:2] for point in tradeoffs.frontier(points)] == sorted(unbeaten)


def test_each_data_setting_has_its_own_frontier(tmp_path):
    add_run(tmp_path, point={"data.label": "a"}, metrics={"accuracy": 0.6})
    add_run(tmp_path, point={"data.label": "b"}, metrics={"accuracy": 0.9})
    assert {name: tooltips(plot)[0] for name, plot in page_of(tmp_path).plots.items()} == {
        "frontier-data.label=a-sex.svg": "erm: eo_sum 20.0, accuracy 60.0",
        "frontier-data.label=b-sex.svg": "erm: eo_sum 20.0, accuracy 90.0",
    }


def test_a_crowd_beside_a_collapsed_model_gets_a_close_up(tmp_path):
    for number, accuracy in enumerate([0.5, *np.linspace(0.7, 0.72, 10)]):
        add_run(tmp_path, f"m{number}", metrics={"accuracy": accuracy})
    series = series_of(tmp_path)
    styles = tradeoffs.styles_of(series)
    panels = tradeoffs.utility_against_gap(series, [], styles).panels
    assert [sum(len(trace.points) for trace in panel.traces) for panel in panels] == [11, 10]
    assert len(tradeoffs.utility_against_gap(series[1:], [], styles).panels) == 1


def test_points_and_bars_lie_where_the_axes_say():
    traces = [svg.Trace("a", 0, [svg.Point(20.0, 60.0, x_error=10)])]
    traces.append(svg.Trace("b", 1, [svg.Point(50.0, 80.0)]))
    panel = svg.Panel("", "x", "y", traces)
    root = ET.fromstring(svg.draw(svg.Figure("", "", "", [panel], size=(600, 400))))
    ticks = {text.text: text for text in root.findall(".//{*}text")}
    paths = [path.get("d") for path in root.findall(".//{*}path")]
    starts = [[*map(float, re.findall(r"[\d.]+", path)[:3])] for path in paths]
    x = {value: float(ticks[str(value)].get("x")) for value in (10, 20, 30)}
    y = float(ticks["60"].get("y")) - 4  # Text stands on its baseline.
    assert pytest.approx([x[20], y], abs=0.1) in [start[:2] for start in starts]
    assert pytest.approx([x[10], y, x[30]], abs=0.1) in starts
    assert float(ticks["80"].get("y")) < y


@pytest.mark.parametrize("values", [[], [math.nan], [0.0], [1.0, 1 + 1e-12], [1e-9, 1e30]])
def test_degenerate_values_give_finite_coordinates(values):
    trace = svg.Trace("a", 0, [svg.Point(value, value) for value in values])
    drawn = svg.draw(svg.Figure("", "", "", [svg.Panel("", "x", "y", [trace])]))
    assert not re.search(r"nan|inf", drawn)


def test_curves_are_means_over_seeds_of_the_tuned_candidate(tmp_path):
    log = {"tuned": ["q=1", "q=1", "q=10", "q=10"], "epoch": [1, 2, 1, 2], "weight_wrong": 1}
    for seed, tuned in enumerate(["q=1", "q=10"]):
        logs = {
            "log.csv": log | {"loss_wrong": [1, 2, 5, 8], "loss_correct": [0.5, None, 0.1, 0.2]}
        }
        add_run(tmp_path, "lff", seed, tuned=tuned, logs=logs)
    add_run(tmp_path, "two_nb")
    (losses,) = training.curves(series_of(tmp_path))  # Weights of 1 get no figure.
    (panel,) = losses.panels
    assert places(panel.traces[0]) == [(1, 3), (2, 5)]
    assert places(panel.traces[1]) == [(1, 0.3), (2, 0.2)]


def test_the_majority_is_the_largest_group_of_each_class():
    counts, weights = [[6, 1], [3, 4], [1, 0]], [[0.5, 3], [1, 0.25], [2, None]]
    measured = Measurement(attribute="a", metrics={}, train_counts=counts, train_weights=weights)
    majority, minority = [0.5] * 6 + [0.25] * 4, [1] * 3 + [2] + [3]
    expected = (np.mean(majority), np.mean(minority))
    assert training.majority_and_minority(measured, [0, 1]) == pytest.approx(expected)
    assert training.majority_and_minority(measured, [1]) == (0.25, 3)


def test_iffair_is_a_curve_on_test_rows_and_another_on_validation_rows(tmp_path):
    add_run(tmp_path, metrics={"dp_gap": 0.25})
    for knot, gap in [(0.5, 0.125), (0.9, 0.5), (0.1, 0.0625)]:
        search = {
            "lambda_u": [None, 1, 0.9, 0.9, 0.9],
            "lambda_f": [None, knot, knot, 1, 0],
            "validation_accuracy": [0.75, 0.99, 0.5, 0.625, None],  # The last was infeasible.
            "dp_gap": [-0.5, 0.99, -gap / 2, -0.375, None],
        }
        unweighted = [{"attribute": "sex", "metrics": {"accuracy": 0.75, "dp_gap": 0.375}}]
        run = {"point": {"lambda_f": knot}, "unweighted": unweighted, "metrics": {"dp_gap": gap}}
        add_run(tmp_path, "iffair_diverse", logs={"search.csv": search}, **run)
    series = series_of(tmp_path)
    test, validation = tradeoffs.iffair_panels(series, tradeoffs.styles_of(series))

    assert len({(panel.x_label, panel.y_label) for panel in test.panels}) == 12
    assert {panel.title for panel in validation.panels} == {"validation rows"}
    assert {trace.name: places(trace) for trace in test.panels[0].traces} == {
        "erm": [(25, 70)],
        "iffair_diverse": [(6.25, 70), (12.5, 70), (50, 70)],
        "unweighted": [(37.5, 75)],
    }
    assert {trace.name: places(trace) for trace in validation.panels[0].traces} == {
        "iffair_diverse": [(3.125, 50), (6.25, 50), (25, 50), (37.5, 62.5)],
        "unweighted": [(50, 75)],
    }
