"""The manual: its examples run, its links lead somewhere, and its references are complete."""

import functools
import importlib
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from flax import nnx
from threadpoolctl import threadpool_limits

from fairjax.data import DATA_SETS
from fairjax.engine import Checkpoints, programs
from fairjax.engine.options import TrainOptions
from fairjax.main import main
from fairjax.methods import METHODS
from tests.auditing.decided import decided
from tests.experiment.test_imports import own_process
from tests.helpers import ROOT, loans, results, trainer_for
from tests.manual import PAGES, SHORTER, Code, Reader, anchors, blocks, links, tokens

(PMAP_EXAMPLE,) = (block for block in blocks("docs/api.md", "python") if "pmap" in block)
OWN_TESTS = [f"docs/{name}.md" for name in ("api", "audit", "data", "extending", "tutorial")]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """What the examples take a user to have: the table that docs/data.md describes."""
    folder, frame = tmp_path_factory.mktemp("files"), loans(2000)
    frame.insert(2, "age", 18 + frame.index % 60)
    frame["defaulted"] = frame.pop("y").map({0: "no", 1: "yes"})
    frame["opened"] = pd.date_range("2020-01-01", periods=len(frame)).strftime("%Y-%m-%d")
    frame["name"] = [f"Person {number}" for number in frame.index]
    frame.loc[:2, "defaulted"] = frame.loc[3:7, "sex"] = frame.loc[3:14, "debt"] = None
    frame.loc[3, "region"] = "east"
    frame.to_csv(folder / "loans.csv", index=False)
    frame.to_csv(folder / "new.csv", index=False)
    frame.to_parquet(folder / "new.parquet")
    frame.to_excel(folder / "loans.xlsx", index=False)
    (folder / "my.yaml").write_text(blocks("README.md", "yaml")[0])
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, users_files):
    @functools.cache
    def train():
        workdir = tmp_path_factory.mktemp("trained") / "a"
        assert main([f"--config={users_files / 'my.yaml'}", f"--workdir={workdir}", *SHORTER]) == 0
        return workdir

    return train


@pytest.fixture
def reader(tmp_path, monkeypatch, users_files, trained):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path, dirs_exist_ok=True))
    return Reader(trained)


@pytest.mark.parametrize("page", [page for page in PAGES if page not in OWN_TESTS])
def test_a_page_can_be_followed(reader, page):
    reader.follow(page)


@pytest.mark.parametrize(
    ("language", "text", "message"),
    [
        ("", "anything", "No test covers"),
        ("toml", "a = 1", "No test covers"),
        ("sh", "make all", "No test covers"),
        ("sh", "python -m fairjax.report", "fairjax.report"),
        ("sh", "python -m fairjax.main --config papers/dynamic_table_1 --redcued", "no option"),
        ("sh", "srun python -m fairjax.main --config none --distributed slurm", "packaged config"),
        ("sh", "python -m benchmarks.none", "There is no"),
        ("sh", "ruff check . && pytest tests/none", "There is no"),
        ("inline", "{name: dynamic, speed: 1}", "speed"),
        ("yaml", "data: compas\nmethods: [erm]\nepochs: 1", "epochs"),
        ("python", "from fairjax import nothing", "nothing"),
        ("text", "python -m fairjax.main", "belongs in a block of sh"),
    ],
)
def test_a_wrong_or_unknown_example_fails(reader, language, text, message):
    with pytest.raises((AssertionError, ValueError, ImportError), match=message):
        reader.check(Code(language, text), "README.md")


class LastEpoch(Checkpoints):
    def note(self, name, progress):
        self.params = progress.state.params


def test_the_pmap_example_agrees_with_the_engine():
    last = LastEpoch()
    # 594 rows leave a last batch of 82, which four devices do not divide.
    data = {"name": "german", "split": [0.594, 0.206, 0.2]}
    trainer, options = trainer_for({"data": data, "methods": ["dynamic"]}, 4, checkpoints=last)
    data = trainer.data
    network = METHODS["dynamic"].train(options, data, trainer).predictor.network

    prior = np.log([data.class_shares[1] / data.class_shares[0]], dtype=np.float32)
    _, params, buffers, _ = programs.start((trainer.model, "adam"), 0, data.scaling, prior)
    model = nnx.merge(network.graph, params, buffers)
    x = np.asarray(data.features)[data.train.positions]
    scope = {"model": model, "x": x, "y": data.train.labels}
    exec(PMAP_EXAMPLE, scope)

    assert scope["batch"].inputs.shape[:2] == (4, 21)
    assert scope["state"].refreshes == 5
    trained = programs.split_model(model)[1]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), trained, last.params)


def test_the_other_examples_of_the_api(reader):
    importlib.import_module("sklearn.ensemble")
    with threadpool_limits(1):  # Boosting's threads spin while other tests hold the cores.
        scope = reader.follow("docs/api.md", but=PMAP_EXAMPLE).scope
    assert np.mean(scope["predicted"] == scope["y_test"]) > 0.82
    (plain_accuracy, plain_gap), (accuracy, gap) = scope["measured"].values()
    assert (gap < plain_gap, accuracy > plain_accuracy - 0.02) == (True, True)
    assert scope["accuracy"] > 0.7
    assert np.mean(scope["decisions"] == scope["plan"].tables[0].labels.codes) > 0.7


def test_the_examples_of_data(reader):
    assert blocks("docs/data.md", "text")[0] in reader.follow("docs/data.md").printed


def test_the_examples_of_audit(reader):
    frame = decided()
    frame.to_csv("scored.csv", index=False)
    frame.assign(decision=frame.prediction.map({0: "declined", 1: "hired"})).to_csv("offers.csv")
    races = np.resize(
        ["African-American", "Asian", "Caucasian", "Hispanic", "Native American", "Other"],
        len(frame),
    )
    frame.assign(decile_score=10 * frame.score, two_year_recid=frame.y, race=races).to_csv(
        "compas.csv"
    )
    reader.follow("docs/audit.md")
    assert reader.statuses == [0, 0, 0, 1]
    assert (reader.scope["ratio"], reader.scope["passed"]) == (0.5, False)


def test_the_examples_of_extending(reader, tmp_path):
    reader.shorter = ["--config.seeds=2", "--devices-per-run=all"]
    with own_process(tmp_path):
        reader.follow("docs/extending.md")
    assert len(Path("tempered.py").read_text("utf-8").splitlines()) < 40
    assert "power=0.5  0 is ERM" in reader.printed
    assert "tempered used sensitive labels in training" in reader.printed
    rows = results(tmp_path / "runs/hiring").set_index(["method", "setting"]).sort_index()
    erm, neutral = rows.loc["erm", "default"], rows.loc["tempered", "power=0"]
    assert list(neutral.auc) == pytest.approx(list(erm.auc))
    assert rows.loc["tempered", "power=1"].dp_gap.mean() < erm.dp_gap.mean()


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    assert not any("][" in token.content for token in tokens(page) if token.type == "text")
    for link in links(page):
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_no_page_or_plot_is_lost():
    linked = {((ROOT / page).parent / link).resolve() for page in PAGES for link in links(page)}
    assert set(ROOT.glob("docs/plots/*")) <= linked
    assert {page for page in PAGES if page.startswith("docs/")} <= set(links("README.md"))


def test_the_pages_that_the_code_names_exist():
    patterns = ("fairjax/**/*.py", "configs/**/*.yaml", "launch/*.*", "benchmarks/**/*.py")
    texts = (path.read_text("utf-8") for pattern in patterns for path in ROOT.glob(pattern))
    named = set(re.findall(r"docs/\w+\.md", "".join(texts)))
    assert set() < named <= set(PAGES)


def test_every_method_is_listed_under_the_labels_that_it_needs():
    page, listed = text_of("docs/methods.md"), {}
    targets = dict(re.findall(r"^\[(.*)]: ([\w.]*)", page, re.MULTILINE))
    for row in re.findall(r"^\|.*`]\[.*", page, re.MULTILINE):
        uses = ("none", "validation", "train", "predict")
        for use, cell in zip(uses, row.split("|")[2:-1], strict=True):
            for name, target in re.findall(r"\[`(\w+)`]\[(.*?)]", cell):
                assert f"`{name}`" in text_of(f"docs/{targets[target] or 'methods.md'}")
                listed[name] = use
    assert listed == {name: one.sensitive_use_with(one.options()) for name, one in METHODS.items()}


@pytest.mark.parametrize("command", ["main", "predict", "audit", "report"])
def test_every_option_of_a_command_is_described(command, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(f"fairjax.{command}").main(["--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0]
    pages = ["configuration", "clusters"] if command == "main" else [command]
    described = "".join(text_of(f"docs/{page}.md") for page in pages)
    assert set() < set(re.findall(r"--[\w-]+", usage)) <= set(re.findall(r"`(--[\w-]+)", described))


def test_every_key_and_column_is_described(trained):
    def undescribed(names, *pages):
        spans = (span for page in pages for span in blocks(f"docs/{page}.md", "inline"))
        return set(names) - set(re.findall(r"\w+", " ".join(spans)))

    def keys(kinds):
        return [key for kind in kinds for key in kind.model_fields]

    of_methods = keys(method.options for method in METHODS.values())
    assert not undescribed(of_methods, "methods", "baselines", "budget", "iffair", "iterated")
    assert not undescribed([*DATA_SETS, *keys(DATA_SETS.values())], "data", "images")
    assert not undescribed(TrainOptions.model_fields, "configuration")
    columns = [name.removesuffix("_floor") for name in pd.read_csv(trained() / "results.csv")]
    assert not undescribed(columns, "metrics")
    files = {path.name for path in trained().glob("*") if path.is_file()}
    files |= {path.name for path in trained().glob("runs/*/*/*/*")}
    assert files <= set(re.findall(r"[\w.]+", blocks("docs/workdir.md", "text")[0]))
