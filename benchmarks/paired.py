"""Compares methods seed by seed, and gaps with what sampling alone would make of them.

A record has a `method`, a `seed`, the keys of its case (such as `data`), and the metrics of
`measure`. The rows of results.csv and the metrics of `evaluate` have the same names.
"""

import numpy as np
import pandas as pd

from fairjax import metrics

CLEAR = 2  # A gap stands clear of its floor if it is at least this many times as large.


def measure(labels, predictions, groups, num_classes=2, positive=1):
    """Accuracy, every gap and every `<gap>_floor`, for decisions that any library has made."""
    table = metrics.GroupTable.of(labels, predictions, num_classes, groups.codes, len(groups.names))
    table = table.without_empty_groups()
    floors = metrics.sampling_floors(table, positive)
    return (
        metrics.utility(metrics.GroupTable.of(labels, predictions, num_classes), positive)
        | metrics.cell_accuracies(table)
        | metrics.gaps(table, positive)
        | {f"{gap}_floor": floor for gap, floor in floors.items()}
    )


def compare(records, columns, keys=("data",), baseline="erm"):
    """By case and method: each column's mean, and its difference from the baseline on equal seeds.

    The columns are `x`, `x_se`, `x_change` and `x_change_se`, and `seeds`.
    """
    own, base = _pairs(records, columns, keys, baseline)
    both = own.join((own - base).add_suffix("_change"))
    by_method = both.groupby([*keys, "method"], sort=False)
    return by_method.mean().join(by_method.sem().add_suffix("_se")).assign(seeds=by_method.size())


def share_removed(records, gap, keys=("data",), baseline="erm"):
    """By case and method: how much of the baseline's gap above its floor is gone.

    `share` is a ratio of means over seeds, and `share_se` comes from the delta method. A model
    that ends below the baseline's floor has a share above 1. Where the baseline's gap is not
    `clear` of the floor, the share is mostly noise.
    """
    own, base = _pairs(records, [gap, f"{gap}_floor"], keys, baseline)
    parts = {"before": base[gap], "after": own[gap], "floor": base[f"{gap}_floor"]}

    def summary(seeds):
        removed, excess = seeds.before - seeds.after, seeds.before - seeds.floor
        share = removed.mean() / excess.mean()
        error = (removed - share * excess).sem() / abs(excess.mean())
        return pd.Series({**seeds.mean(), "share": share, "share_se": error})

    table = pd.DataFrame(parts).dropna().groupby([*keys, "method"], sort=False).apply(summary)
    return table.assign(clear=table.before >= CLEAR * table.floor)


def percent(mean, error, sign=""):
    """Such as `12.3 ± 0.4`, from fractions. With `sign="+"`, a difference always shows its sign."""
    return f"{100 * mean:{sign}.1f}" + ("" if np.isnan(error) else f" ± {100 * error:.1f}")


def _pairs(records, columns, keys, baseline):
    """Each record's columns, and in the same order those of the baseline on its case and seed."""
    own = pd.DataFrame(records).set_index([*keys, "method", "seed"])[list(columns)].astype(float)
    if own.index.has_duplicates:
        raise ValueError(f"Two records share {own.index[own.index.duplicated()][0]}. Add a key.")
    base = own.xs(baseline, level="method").reindex(own.index.droplevel("method"))
    return own, base.set_axis(own.index)
