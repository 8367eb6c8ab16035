import shutil
import subprocess
import xml.etree.ElementTree as ET

import markdown_it
import numpy as np
import pytest
import scipy.stats

from fairjax.reporting import latex, markdown, summary, tables
from tests.reporting.workdirs import Parsed, add_run, merged, page_of

AWKWARD = ["<b>", "50%_x", "=1+1", "a|b", "[x](y)", "*a* _b_ `c`", r"\input{x} $&#~^", "&amp;"]


def test_means_over_data_settings_and_over_those_where_erm_is_unfair(tmp_path):
    accuracy = np.random.default_rng(0).uniform(size=(2, 4, 3))  # Method, target, seed.
    for m, target, seed in np.ndindex(accuracy.shape):
        gap = [0.05, 0.1, 0.15, 0.3][target] if m == 0 else 0.5
        metrics = {"accuracy": accuracy[m, target, seed], "eo_mean": gap}
        add_run(tmp_path, ["erm", "jtt"][m], seed, metrics=metrics, point={"data.label": target})

    def cell(values, sign=""):
        by_seed = 100 * values.mean(axis=0)
        return f"{by_seed.mean():{sign}.1f} ± {scipy.stats.sem(by_seed):.1f}"

    found = tables.means_over_data(merged(tmp_path).rows, ["accuracy"])
    for table, first, title in zip(
        found, (0, 1, 3), ("all 4", "least 10", "least 20"), strict=True
    ):
        erm, jtt = accuracy[:, first:]
        assert title in table.title
        assert [line.cells for line in table.lines] == [
            ["erm", cell(erm)],
            ["jtt", cell(jtt)],
            ["vs erm", cell(jtt - erm, "+")],
        ]


def test_a_mean_over_fewer_settings_or_seeds_says_so(tmp_path):
    runs = [("erm", 0, "a", 0.2), ("erm", 1, "a", 0.4), ("erm", 0, "b", 0.9), ("jtt", 0, "b", 0.5)]
    for method, seed, label, accuracy in runs:
        add_run(tmp_path, method, seed, metrics={"accuracy": accuracy}, point={"data.label": label})
    (table,) = tables.means_over_data(merged(tmp_path).rows, ["accuracy"])
    assert [line.cells[1] for line in table.lines] == [
        "60.0 (1 of 2 seeds)",
        "50.0 (1 of 2 settings)",
        "-40.0 (1 of 2 settings)",
    ]


def test_rates_by_group_keep_their_counts(tmp_path):
    # f has 7 true and 8 false positives, and 3 false and 22 true negatives. m has no positives.
    counts = [[[30, 10], [20, 0]], [[25, 15], [18, 2]], [[22, 7], [18, 0]]]
    add_run(tmp_path, measured={"counts": counts})
    table = tables.group_rates(summary.by_attribute(merged(tmp_path).rows)["sex"])
    assert [line.cells[1:] for line in table.lines] == [
        ["f", "yes", "37.5 (15/40)", "70.0 (7/10)", "26.7 (8/30)", "27.5 (11/40)"],
        ["m", "yes", "10.0 (2/20)", "undefined (0/0)", "10.0 (2/20)", "10.0 (2/20)"],
    ]


def awkward_summary(repeats=1):
    lines = [tables.Line([text, "-1.0 ± 0.5"]) for text in AWKWARD] * repeats
    return tables.Summary([tables.Table("By <b>", ["50%_x", "eo_sum"], lines, 1)], AWKWARD)


def test_text_stays_text_in_markdown():
    parser = markdown_it.MarkdownIt().enable(["table", "strikethrough"])
    parsed = Parsed(parser.render(markdown.render(awkward_summary())))
    assert parsed.tags == {"h3", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    assert all(parsed.texts.count(text) >= 2 for text in AWKWARD)


def test_text_stays_text_in_latex():
    text = latex.render(awkward_summary())
    for expected in (r"\textless{}b\textgreater{} &", r"50\%\_x &", r"=1+1 & $-$1.0 $\pm$ 0.5"):
        assert expected in text
    assert r"\input" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_short_and_long_tables_compile(tmp_path):
    body = latex.render(awkward_summary()) + latex.render(awkward_summary(12))
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("text", [*AWKWARD, '"><i a="', "../up"])
def test_text_stays_text_in_html_and_svg(tmp_path, text):
    weights = {"train_counts": [[3, 1], [1, 3]], "train_weights": [[1, 2], [2, 1]]}
    measured = {"attribute": text, "groups": [text, "a\x00\nb"], **weights}
    for value in (text, "plain"):
        point = {"data.label": value, "q": text}
        add_run(tmp_path, point=point, measured=measured, classes=["no", text], notices=[text])
    html, plots = page_of(tmp_path)
    parsed = Parsed(html)
    assert {text, f"By {text}", f"erm q={text}", f"{text} (erm, seed 0)"} <= set(parsed.texts)
    assert not parsed.tags & {"a", "b", "i", "script", "link", "img"}
    assert not parsed.attributes & {"a", "src", "href"}
    assert len(plots) == 4
    for name, plot in plots.items():
        assert "/" not in name
        assert f"erm q={text}" in ET.fromstring(plot).itertext()
