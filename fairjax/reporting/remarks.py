"""The sentences that go with the tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from fairjax.reporting.summary import Row, by_attribute

FLOOR = "A floor is the gap that sampling alone would give, were the groups alike."
_USES = {
    "none": "no sensitive labels",
    "validation": "sensitive labels of validation rows",
    "train": "sensitive labels in training",
    "predict": "sensitive labels at prediction",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def name_seeds(seeds: Collection[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, sorted(seeds)))}"


def allowed(row: Row) -> str:
    """What a run was allowed to see."""
    use = _USES[row["sensitive_use"]]
    if row["sensitive_as_input"]:
        also = "" if row["sensitive_use"] == "none" else f", and {use}"
        return f"the sensitive columns as inputs{also}"
    return use


def access(rows: Sequence[Row]) -> list[str]:
    lines = (f"{r['method']} used {allowed(r)}; selection rule: {r['selection']}." for r in rows)
    return list(dict.fromkeys(lines))


def changes(rows: Sequence[Row]) -> Iterator[str]:
    """How well each search's influences foretold the change in its target."""
    searched: dict[tuple[str, str, float, float], list[str]] = defaultdict(list)
    for attribute, all_series in by_attribute(rows).items():
        for series in filter(lambda series: series.first.get("unweighted"), all_series):
            setting = f" at {series.first['setting']}" if series.first["point"] else ""
            predicted, achieved = (
                series.estimate(f"{k}_change").mean for k in ("predicted", "achieved")
            )
            # A run that serves several attributes has one target for them all.
            searched[series.first["method"], setting, predicted, achieved].append(str(attribute))
    for (method, setting, predicted, achieved), attributes in searched.items():
        yield (
            f"{method} by {' and '.join(attributes)}{setting} changed its target by "
            f"{achieved:+.3f}; influence predicted {predicted:+.3f}."
        )


def notices(rows: Sequence[Row]) -> list[str]:
    """Each distinct notice once, with the runs that it concerns."""
    runs: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        for notice in row["notices"]:
            runs[notice][row["method"]].add(row["seed"])
    return [
        f"{notice} ({'; '.join(f'{method}, {name_seeds(of)}' for method, of in seeds.items())})"
        for notice, seeds in runs.items()
    ]
