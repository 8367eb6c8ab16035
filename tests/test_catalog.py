"""What `--list` prints."""

import inspect

import pytest

from fairjax.catalog import describe
from fairjax.data import DATA_SETS
from fairjax.experiment.loading import packaged_configs
from fairjax.main import main
from fairjax.methods import METHODS
from fairjax.models import MODELS

KINDS = {"methods": METHODS, "data": DATA_SETS, "models": MODELS, "configs": packaged_configs()}


@pytest.mark.parametrize("kind", KINDS)
def test_everything_is_listed_with_a_summary_and_can_be_shown_in_full(kind, capsys):
    assert main(["--list"]) == 0
    everything, overview = capsys.readouterr().out, describe(kind)
    assert overview.partition("\n\n")[0] in everything
    for name in KINDS[kind]:
        assert f"\n  {name}: " in overview
        assert f"{kind.upper()}: {name}\n" in describe(name)


def test_a_method_shows_what_it_sees_and_its_defaults():
    brief = describe("methods").partition("  group_dro: ")[2]
    assert "eta=0.01" in brief.splitlines()[1]
    assert "sensitive labels: train; selection: last" in brief.splitlines()[2]
    full = describe("dynamic")
    assert all(line in full for line in inspect.getdoc(METHODS["dynamic"].train).splitlines())
    assert "refresh=exact  (one of exact, recorded)" in full
    assert "sensitive labels: validation, at its default options" in describe("iffair_uniform")


def test_a_name_gives_all_that_have_it():
    assert "sensitive=[race,sex]" in describe("compas")
    assert "seeds: 10" in describe("compas")
    assert "path=<required>" in describe("table")
