"""How often the audit's 95% intervals hold the true value, beside the percentile bootstrap's.

python -m benchmarks.audit_coverage
"""

from typing import NamedTuple

import numpy as np

from fairjax import metrics
from fairjax.metrics.gaps import widest_gaps

NAMES = (*metrics.GAPS, "impact_ratio")


class World(NamedTuple):
    """Groups of fixed sizes, whose rows are drawn from `[groups, label, prediction]` chances."""

    sizes: np.ndarray
    chances: np.ndarray

    @property
    def positive(self):
        return 1 if self.chances.shape[1] == 2 else None

    def draw(self, rng, *draws):
        flat = self.chances.reshape(len(self.sizes), -1)
        counts = rng.multinomial(self.sizes, flat, (*draws, len(self.sizes)))
        return counts.reshape(*draws, *self.chances.shape)

    def truth(self):
        table = table_of(self.chances)
        return metrics.gaps(table, self.positive) | {"impact_ratio": metrics.impact_ratio(table, 1)}


def table_of(counts):
    return metrics.GroupTable(counts.sum(-1), counts.sum(-2), np.einsum("...ii->...i", counts))


def world(sizes, tpr, fpr, base_rate=0.5):
    sizes, tpr, fpr = np.broadcast_arrays(sizes, tpr, fpr)
    chances = np.array([[1 - fpr, fpr], [1 - tpr, tpr]]).transpose(2, 0, 1)
    return World(sizes, chances * np.array([[1 - base_rate], [base_rate]]))


def many_classes(sizes, recalls, classes):
    recalls = np.asarray(recalls)[:, None, None]
    chances = np.where(np.eye(classes), recalls, (1 - recalls) / (classes - 1))
    return World(np.array(sizes), chances / classes)


WORLDS = {
    "Two groups of 5,000, no gap": world([5000] * 2, 0.7, 0.3),
    "Two groups of 5,000, a gap near its noise": world(5000, [0.7, 0.73], [0.3, 0.33]),
    "Two groups of 5,000, a wide gap": world(5000, [0.6, 0.8], [0.1, 0.4]),
    "Two groups of 8, no gap": world([8] * 2, 0.7, 0.3),
    "Groups of 6 and 2,000, rates near 0 and 1": world([6, 2000], [0.97, 0.7], [0.02, 0.2]),
    "Six groups of 10 to 3,000, no gap": world([10, 30, 300, 500, 2000, 3000], 0.6, 0.3),
    "Six groups of 10 to 3,000, with gaps": world(
        [10, 30, 300, 500, 2000, 3000], [0.6, 0.5, 0.4, 0.4, 0.5, 0.7], [0.3] * 5 + [0.45]
    ),
    "30 groups of 20 and one of 50,000, rare hits": world([20] * 30 + [50_000], 0.004, 0.001),
    "Three groups of 600, four classes": many_classes([600] * 3, [0.7, 0.7, 0.6], 4),
}


def audited(counts, positive, seed, resamples=1000):
    table, how = table_of(counts), metrics.Resampling(0.95, resamples, seed)
    ratio = metrics.impact_ratio_interval(table, 1, how)
    found = metrics.gap_intervals(table, positive, how) | {"impact_ratio": ratio}
    return {name: (interval.low, interval.high) for name, interval in found.items()}


def bootstrapped(counts, positive, seed, resamples=1000):
    """Resamples each group's rows, and passes over resamples in which a gap is undefined."""
    sizes = counts.sum(axis=(1, 2))
    again = World(sizes, counts / sizes[:, None, None]).draw(np.random.default_rng(seed), resamples)
    table = table_of(again.reshape(-1, *counts.shape[1:]))
    rates = [rate.value.reshape(resamples, len(sizes), -1) for rate in table.rates]
    found = widest_gaps(rates, rates, positive)
    chosen = rates[1][:, :, 1]
    found["impact_ratio"] = metrics.Rate(chosen.min(axis=1), chosen.max(axis=1)).value
    defined = {name: values[~np.isnan(values)] for name, values in found.items()}
    return {
        name: np.quantile(values, [0.025, 0.975]) if values.size else (np.nan, np.nan)
        for name, values in defined.items()
    }


def coverage(world, method, tables, **options):
    """For each metric, the share of its defined intervals that hold the truth, and their width."""
    rng, truth = np.random.default_rng(0), world.truth()
    found = [method(world.draw(rng), world.positive, seed, **options) for seed in range(tables)]
    results = {}
    for name in NAMES:
        ends = np.array([intervals[name] for intervals in found])
        low, high = ends[~np.isnan(ends[:, 0])].T
        holds = (low - 1e-12 <= truth[name]) & (truth[name] <= high + 1e-12)
        results[name] = holds.mean(), (high - low).mean()
    return results


if __name__ == "__main__":
    print("Coverage in percent, lowest to highest of the metrics; mean width for dp_gap in points.")
    print("| Truth | Audit | Width | Bootstrap | Width |\n|---|---|---|---|---|")
    for title, one in WORLDS.items():
        cells = [title]
        for method in (audited, bootstrapped):
            found = coverage(one, method, 2000)
            shares = [100 * share for share, _ in found.values()]
            cells += [f"{min(shares):.1f} to {max(shares):.1f}", f"{100 * found['dp_gap'][1]:.1f}"]
        print("|", " | ".join(cells), "|", flush=True)
