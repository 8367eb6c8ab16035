"""What an expert would write in place of each interface, as programs that import no fairjax.

python -m benchmarks.speed.scripts JOB ARGUMENT ...
"""

import functools
import json
import multiprocessing
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd


def read(file):
    return pd.read_csv(file, engine="pyarrow")


def encode(frame, sparse=False):
    """Standardised numbers and indicators. With many of those, a sparse matrix is faster."""
    numbers = frame.select_dtypes("number").to_numpy(np.float32)
    numbers = (numbers - numbers.mean(0)) / numbers.std(0)
    coded = [pd.factorize(column) for _, column in frame.select_dtypes(exclude="number").items()]
    if sparse and sum(len(values) for _, values in coded) > 100:
        import scipy.sparse

        hot = [scipy.sparse.eye_array(len(of), dtype="f", format="csr")[at] for at, of in coded]
        return scipy.sparse.hstack([numbers, *hot], format="csr")
    return np.hstack([numbers, *(np.eye(len(of), dtype="f")[at] for at, of in coded)])


def train(rival, file, label, sensitive, batch_size, seeds, processes, *rates):
    """A model for each seed and rate, and its test accuracy by group."""
    from benchmarks.speed import rivals

    frame = read(file)
    labels, groups = frame.pop(label).to_numpy(), [frame.pop(name) for name in sensitive.split()]
    stacks = rival == rivals.STACKED
    _JOB.extend([rival, encode(frame, rival == "scikit-learn"), labels, groups[0], int(batch_size)])
    rates = [*map(float, rates)]
    together = [rates] if stacks else [[rate] for rate in rates]
    jobs = [(seed, some) for seed in range(int(seeds)) for some in together]
    with multiprocessing.get_context("fork").Pool(int(processes)) as pool:
        print(pd.concat(pool.starmap(_train_seed, jobs, chunksize=1), axis=1).mean(axis=1))


_JOB = []  # Forked workers find it, so that the table is not copied to them.


def _train_seed(seed, rates):
    from benchmarks.speed import rivals

    rival, features, labels, groups, batch_size = _JOB
    order = np.random.default_rng(seed).permutation(len(labels))
    parts = np.split(order, [int(0.6 * len(labels)), int(0.8 * len(labels))])
    job = ([(features[rows], labels[rows]) for rows in parts], (64,), batch_size, 30)
    if rival == rivals.STACKED:
        predictions = rivals.torch_stacked(*job, rates)
    else:
        predictions = np.array([rivals.RIVALS[rival](*job, rate) for rate in rates])
    correct = pd.DataFrame((predictions == labels[parts[2]]).T)
    return correct.groupby(groups.to_numpy()[parts[2]]).mean()


def pipeline(frame, batch_size, epochs=30):
    """A perceptron in scikit-learn, fitted on as many rows as `FairClassifier` trains on."""
    from sklearn import compose, neural_network, pipeline, preprocessing

    inputs = compose.make_column_transformer(
        (preprocessing.StandardScaler(), compose.make_column_selector(dtype_include="number")),
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore", dtype=np.float32),
    )
    network = neural_network.MLPClassifier(
        (64,), batch_size=batch_size, max_iter=epochs, n_iter_no_change=epochs
    )
    rows = frame[: len(frame) * 3 // 4]
    x = rows.drop(columns=["group", "y"])
    x = x.astype(dict.fromkeys(x.select_dtypes("number"), np.float32))
    with warnings.catch_warnings(action="ignore"):
        return pipeline.make_pipeline(inputs, network).fit(x, rows.y)


def fair_classifier(frame, batch_size):
    from fairjax import FairClassifier

    return FairClassifier(batch_size=batch_size).fit(frame.drop(columns=["group", "y"]), frame.y)


def estimate(fit, file, batch_size):
    frame = read(file)
    print(fit(frame, int(batch_size)).score(frame.drop(columns=["group", "y"]), frame.y))


def save(file, model):
    Path(model).write_bytes(pickle.dumps(pipeline(read(file), 1024, epochs=1)))


def predict(model, file, output):
    import pyarrow as pa
    import pyarrow.csv

    model, table = pickle.loads(Path(model).read_bytes()), pyarrow.csv.read_csv(file)
    shares = model.predict_proba(table.to_pandas()).astype(np.float32)
    added = [model.classes_[shares.argmax(axis=1)], *np.ascontiguousarray(shares.T)]
    names = [*table.column_names, "prediction", *(f"p_{name}" for name in model.classes_)]
    pyarrow.csv.write_csv(pa.table([*table.columns, *added], names), output)


def metric_frame(file):
    """The four rates under the audit's gaps, by group, and their differences. No intervals."""
    import fairlearn.metrics as fl
    from sklearn.metrics import zero_one_loss

    frame = pd.read_csv(file, engine="pyarrow", usecols=["y", "prediction", "group"])
    rates = (fl.selection_rate, fl.true_positive_rate, fl.false_positive_rate, zero_one_loss)
    metrics = {rate.__name__: rate for rate in rates}
    columns = {"y_true": frame.y, "y_pred": frame.prediction, "sensitive_features": frame.group}
    print(fl.MetricFrame(metrics=metrics, **columns).difference())


def report(workdir, output):
    """Means and standard errors of every run's results, as a page with no plots."""
    results = (json.loads(file.read_bytes()) for file in Path(workdir).rglob("result.json"))
    rows = [
        {"method": one["method"], "setting": one["setting"], "by": of["attribute"]} | of["metrics"]
        for one in results
        for of in one["measurements"]
    ]
    pd.DataFrame(rows).groupby(["by", "setting", "method"]).agg(["mean", "sem"]).to_html(output)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (train, save, predict, metric_frame, report)}
    jobs |= {fit.__name__: functools.partial(estimate, fit) for fit in (pipeline, fair_classifier)}
    jobs[sys.argv[1]](*sys.argv[2:])
