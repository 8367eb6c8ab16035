"""Names for grid points, and for the different data that runs were made from."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Point = Mapping[str, Any]


def describe(point: Point) -> str:
    """A grid point as it appears in results: `key=value,key=value`."""
    return ",".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for key, value in sorted(point.items())
    )


def data_key(row: Mapping[str, Any]) -> str:
    """Equal for runs on the same file with the same options."""
    return json.dumps(row["data"], sort_keys=True)


def data_points(rows: Sequence[Mapping[str, Any]]) -> dict[str, Point]:
    """By `data_key`: as few options as tell each data setting from the rest, swept ones first."""
    options = {data_key(row): row["data"] for row in rows}
    swept = (key[5:] for row in rows for key in row["point"] if key.startswith("data."))
    others = (key for data in options.values() for key in data if key != "sha256")
    order = dict.fromkeys([*swept, "name", "label", *others, "sha256"])

    def split(keys: Iterable[str], point: Point) -> dict[str, Point]:
        for option in order:
            parts = defaultdict(list)
            for key in keys:
                parts[json.dumps(options[key].get(option))].append(key)
            if len(parts) > 1:
                found: dict[str, Point] = {}
                for part in parts.values():
                    # Results hold no paths, so another file shows only in its hash.
                    value = options[part[0]].get(option)
                    shown = str(value)[:8] if option == "sha256" else value
                    found |= split(part, {**point, f"data.{option}": shown})
                return found
        return dict.fromkeys(keys, point)

    return split(options, {})


def by_data(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Mapping[str, Any]]]:
    """Rows under the name of their data setting, which is empty if there is only one."""
    points, grouped = data_points(rows), defaultdict(list)
    for row in rows:
        grouped[data_key(row)].append(row)
    named: dict[str, list[Mapping[str, Any]]] = {}
    for key, found in grouped.items():
        swept = {k: v for k, v in found[0]["point"].items() if k.startswith("data.")}
        point = {k: v for k, v in points[key].items() if not (swept and k == "data.sha256")}
        name = describe(point | swept) if len(grouped) > 1 else ""
        # Text and a number can be spelt alike, and two files can have had one path.
        named[f"{name} ({len(named) + 1})" if name in named else name] = found
    return named
