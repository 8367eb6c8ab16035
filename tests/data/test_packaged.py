import gzip
import os

import numpy as np
import pytest

from fairjax import metrics
from fairjax.data import DATA_SETS, load_table
from tests.helpers import python


def test_compas_has_the_published_counts():
    table = load_table(DATA_SETS["compas"]())
    labels = table.labels.codes
    counts = {
        name: metrics.GroupTable.of(labels, labels, 2, groups.codes, 2).actual.tolist()
        for name, groups in table.sensitive.items()
    }
    assert counts == {"race": [[1795, 1901], [1488, 966]], "sex": [[773, 446], [2510, 2421]]}


@pytest.mark.parametrize(("name", "counts"), [("adult", [37155, 11687]), ("german", [300, 700])])
def test_the_other_sets_have_theirs(name, counts):
    assert np.bincount(load_table(DATA_SETS[name]()).labels.codes).tolist() == counts


@pytest.mark.parametrize("as_input", [False, True])
def test_compas_holds_only_modelling_columns(as_input):
    table = load_table(DATA_SETS["compas"](sensitive_as_input=as_input))
    juvenile = ["juv_fel_count", "juv_misd_count", "juv_other_count"]
    expected = ["age", "age_cat", *juvenile, "priors_count", "c_charge_degree"]
    assert [f.name for f in table.layout.features] == ["race", "sex"] * as_input + expected


@pytest.mark.skipif("FAIRJAX_DATA_DIR" not in os.environ, reason="FAIRJAX_DATA_DIR is not set")
def test_the_script_remakes_the_packaged_tables(tmp_path):
    assert python("scripts/package_data.py", tmp_path).communicate() == ("", "")
    for name in ("compas", "adult", "german"):
        made, packaged = tmp_path / f"{name}.csv.gz", DATA_SETS[name]().file
        assert gzip.decompress(made.read_bytes()) == gzip.decompress(packaged.read_bytes())
