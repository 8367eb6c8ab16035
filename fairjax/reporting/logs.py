"""Reads the runs' log.csv and search.csv, and averages them over seeds."""

import csv
import io
import math
from collections.abc import Mapping, Sequence

from fairjax.errors import InputError
from fairjax.reporting.summary import Row, Series

Line = dict[str, float]  # Only the cells that hold a number.
Steps = dict[float, list[Line]]  # By epoch or by knot: a line for each seed.


def epochs(series: Series) -> Steps:
    """Empty for a method without epochs."""
    return _shared([_index(_read(row, "log.csv"), "epoch") for row in series.rows.values()])


def search_path(series: Series, knob: str) -> Steps:
    """The candidates along one option of a search, at the `lambda_u` that each seed settled on."""
    paths = []
    for row in series.rows.values():
        lines = [line for line in _candidates(row) if knob in line and "retrain" not in line]
        path = [line for line in lines if line.get("lambda_u") == lines[-1].get("lambda_u")]
        paths.append(_index(path, knob))
    return _shared(paths)


def search_start(series: Series) -> list[Line]:
    """Each seed's unweighted model, which a search lists first."""
    return [line for row in series.rows.values() for line in _candidates(row)[:1]]


def _candidates(row: Row) -> list[Line]:
    return [line for line in _read(row, "search.csv") if "validation_accuracy" in line]


def _index(lines: Sequence[Line], column: str) -> dict[float, Line]:
    return {line[column]: line for line in lines if column in line}


def _shared(seeds: Sequence[Mapping[float, Line]]) -> Steps:
    """Only the steps that all seeds have: a mean over changing seeds would jump."""
    seeds = list(filter(None, seeds))
    steps = sorted(set.intersection(*map(set, seeds))) if seeds else []
    return {step: [lines[step] for lines in seeds] for step in steps}


def _read(row: Row, name: str) -> list[Line]:
    """The lines of the candidate that tuning chose."""
    file = row["folder"] / name
    try:
        lines = list(csv.DictReader(io.StringIO(file.read_bytes().decode(), newline="")))
    except FileNotFoundError:
        return []
    except csv.Error, UnicodeDecodeError:
        raise InputError(f"{file} is damaged. Delete it to go without its curves.") from None
    # A search adds its own choice to the tuned values.
    chosen = (one for one in lines if f"{row['tuned']},".startswith(f"{one.get('tuned')},"))
    return list(map(_numbers, chosen if lines and "tuned" in lines[0] else lines))


def _numbers(cells: Mapping[str, str]) -> Line:
    line = {}
    for column, cell in cells.items():
        try:
            if cell and math.isfinite(number := float(cell)):
                line[column] = number
        except TypeError, ValueError:
            continue
    return line
