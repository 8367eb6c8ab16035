"""An audit of a million rows with 1,000 resamples, beside fairlearn's `MetricFrame`.

pip install ".[test]" && python -m benchmarks.audit

fairlearn is timed with no resamples and with two, and its time for 1,000 is extrapolated.
"""

import functools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, RESAMPLES, FEW = 1_000_000, 1000, 2


def decisions():
    rng = np.random.default_rng(0)
    group, y = rng.choice(4, ROWS, p=[0.55, 0.3, 0.1, 0.05]), rng.integers(2, size=ROWS)
    prediction = 1 * (y + 0.1 * group + rng.normal(size=ROWS) > 0.6)
    return pd.DataFrame({"y": y, "prediction": prediction, "race": np.array([*"abcd"])[group]})


def metric_frame(frame, resamples):
    """The four rates under the audit's gaps, by group, and their differences."""
    import fairlearn.metrics as fl
    from sklearn.metrics import zero_one_loss

    rates = (fl.selection_rate, fl.true_positive_rate, fl.false_positive_rate, zero_one_loss)
    options = {"n_boot": resamples, "ci_quantiles": [0.025, 0.975], "random_state": 0}
    return fl.MetricFrame(
        metrics={rate.__name__: rate for rate in rates},
        y_true=frame.y,
        y_pred=frame.prediction,
        sensitive_features=frame.race,
        **(options if resamples else {}),
    ).difference()


def python(*arguments):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, capture_output=True)


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def compare(title, ours, theirs):
    """The rival takes a minute, and so runs once, with the audit before, between and after."""
    ours()
    audits, rivals = [seconds(ours) for _ in range(3)], []
    for resamples in (0, FEW):
        rivals.append(seconds(functools.partial(theirs, resamples)))
        audits += [seconds(ours) for _ in range(3)]
    audit, each = statistics.median(audits), (rivals[1] - rivals[0]) / FEW
    total = rivals[0] + RESAMPLES * each
    print(
        f"{title}: audit {audit:.3f} s; MetricFrame {rivals[0]:.1f} s without resamples and "
        f"{each:.1f} s for each, so {total:,.0f} s: {total / audit:,.0f}x",
        flush=True,
    )


def calls(frame):
    from fairjax.auditing import audit

    ours = functools.partial(audit, frame, label="y", sensitive="race", favourable=1)
    metric_frame(frame[:1000], 0)  # Its imports are not timed.
    compare("A call on a DataFrame", ours, functools.partial(metric_frame, frame))


def processes(frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(file := Path(folder, "scored.csv"), index=False)
        command = ["--input", file, "--label", "y", "--sensitive", "race", "--favourable", 1]
        command += ["--output", Path(folder, "audit.csv"), "--html", Path(folder, "audit.html")]
        ours = functools.partial(python, "fairjax.audit", *command)
        theirs = functools.partial(python, "benchmarks.audit", "rival", file)
        compare("A process on a CSV file", ours, theirs)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["rival", file, resamples]:
            print(metric_frame(pd.read_csv(file), int(resamples)))
        case _:
            calls(frame := decisions())
            processes(frame)
