"""Reads the manual, and follows a page from top to bottom as a user would."""

import contextlib
import functools
import importlib
import io
import itertools
import re
import shlex
import shutil
import tomllib
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from fairjax.arguments import parse
from fairjax.experiment import load_config
from fairjax.methods import METHODS
from tests.helpers import ROOT

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "fairjax/**/*.md")
    for path in ROOT.glob(pattern)
)
SHORTER = ("--config.seeds=2", "--config.train.epochs=2", "--devices-per-run=all")
# These programs are not ours, so only the paths and extras that they name are checked.
TOOLS = (
    "apt-get",
    "cp",
    "docker",
    "gcloud",
    "kubectl",
    "lint-imports",
    "mypy",
    "pip",
    "pytest",
    "ruff",
)


class Code(NamedTuple):
    language: str  # Or "inline".
    text: str
    file: str | None = None  # As in "This is `tanh_net.py`:", just above a block.


@functools.cache
def tokens(page):
    """Those inside a paragraph follow the paragraph's own."""
    parsed = MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))
    return [token for parent in parsed for token in (parent, *(parent.children or ()))]


def code(page):
    prose = ""
    for token in tokens(page):
        if token.type == "inline":
            prose = token.content
        elif token.type == "code_inline":
            yield Code("inline", token.content)
        elif token.type in ("fence", "code_block"):
            named = re.search(r"`(\w+\.(?:py|yaml))`[^`]*:$", prose)
            language = token.info if token.type == "fence" else "sh"
            yield Code(language, token.content, named and named[1])
            prose = ""


def blocks(page, language):
    return [piece.text for piece in code(page) if piece.language == language]


def links(page):
    return [
        t.attrs.get("href", t.attrs.get("src"))
        for t in tokens(page)
        if t.tag in ("a", "img") and t.attrs
    ]


def anchors(page):
    """As GitHub makes them."""
    pairs = itertools.pairwise(tokens(page))
    titles = [title.content for token, title in pairs if token.type == "heading_open"]
    names = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    counts = (names[:position].count(name) for position, name in enumerate(names))
    return [name + f"-{count}" * bool(count) for name, count in zip(names, counts, strict=True)]


def commands(script):
    """The words of each, without variables, wrappers and redirection."""
    for line in script.replace("\\\n", "").splitlines():
        line = re.sub(r"^(\w+=\S+ |srun |taskset -c \S+ )+| > \S+", "", line)
        words = shlex.split(line, comments=True)
        yield from (
            list(part) for joins, part in itertools.groupby(words, "&&".__eq__) if not joins
        )


class Reader:
    """Works in the current folder. It fails on any block that it has no way to check.

    Attributes:
        trained: Gives a work directory, to stand for those that a page reads and does not make.
        shorter: Arguments that are added to each command that trains.
        scope: The names that the Python examples have defined.
        printed: The standard output of all that has run.
        statuses: The exit status of each command that has run.
    """

    def __init__(self, trained, shorter=SHORTER):
        self.trained, self.shorter = trained, shorter
        self.scope, self.statuses, self._out = {}, [], io.StringIO()

    @property
    def printed(self):
        return self._out.getvalue()

    def follow(self, page, but=None):
        with contextlib.redirect_stdout(self._out):
            for piece in code(page):
                if piece.text != but:
                    self.check(piece, page)
        return self

    def check(self, piece, page):
        text = piece.text
        if piece.file:
            Path(piece.file).write_text(text, "utf-8")
        match piece.language:
            case "inline":
                self._inline(text, page)
            case "sh":
                for words in commands(text):
                    self._command(words, page)
            case "yaml":
                (file := Path(piece.file or "example.yaml")).write_text(text, "utf-8")
                for reduced in {False, "reduced:" in text}:
                    assert load_config(file, reduced=reduced).resolved()["methods"]
            case "python" if not piece.file:
                self._provide(re.findall(r'"(runs/\w)"', text))
                exec(text, self.scope)
            case "python":
                assert piece.file in "".join(blocks(page, "sh") + blocks(page, "yaml"))
            case "text":
                # Figures differ, as training is shortened. Before any output, it is a diagram.
                assert "python -m" not in text, "A command belongs in a block of sh."
                assert not self.printed or _words(text) <= _words(self.printed), (
                    f"Nothing printed {_words(text) - _words(self.printed)}."
                )
            case other:
                raise AssertionError(f"No test covers a block of {other!r}.")

    def _inline(self, text, page):
        entry = re.match(r"{name: (\w+)", text)
        if entry and entry[1] in METHODS:
            self.check(Code("yaml", f"data: compas\nmethods: [{text}]"), page)
        elif re.match(r"--config [a-z]", text):
            _parse_and_load(shlex.split(text))
        elif re.search(r"python -m (fairjax\.\w+ |benchmarks)|^pip install", text):
            self.check(Code("sh", text), page)

    def _command(self, words, page):
        match words:
            case ["python", "-m", "fairjax.main", *arguments]:
                if "--list" in arguments or "--help" in arguments:
                    self._run("fairjax.main", arguments)
                elif _runs_here(arguments):
                    self._run("fairjax.main", [*arguments, *self.shorter])
                else:
                    _parse_and_load(arguments)
            case ["python", "-m", module, *arguments] if module.startswith("fairjax."):
                self._provide(word for word in arguments if word.startswith("runs/"))
                self._run(module, arguments)
            case ["python", "-m", module, *_] if module.startswith(("benchmarks", "tests.")):
                assert importlib.util.find_spec(module), f"There is no {module}."
            case ["python", script, *arguments] if script.startswith("launch/"):
                assert page == "docs/clusters.md", "tests/launch tries that page's launchers only."
                if "--" in arguments:
                    _parse_and_load(arguments[arguments.index("--") + 1 :])
            case [program, *arguments] if program in TOOLS or program.startswith(".ci/"):
                for word in words:
                    _check_name(word)
            case _:
                raise AssertionError(f"No test covers the command {shlex.join(words)}.")

    def _provide(self, workdirs):
        for path in itertools.filterfalse(Path.exists, map(Path, workdirs)):
            shutil.copytree(self.trained(), path)

    def _run(self, module, arguments):
        try:
            status = importlib.import_module(module).main(arguments)
        except SystemExit as answered:  # --help
            status = answered.code
        assert status in (0, "--limit" in arguments), shlex.join([module, *arguments])
        self.statuses.append(status)


def _runs_here(arguments):
    """Not if it needs a cluster, or is a paper's, which needs raw data or a long time.

    tests/experiment/test_images.py runs colored_digits, in a process whose allocator it may change.
    """
    options = parse(arguments)
    elsewhere = options.config.startswith("papers/") or options.config == "colored_digits"
    shared_disk = re.match(r"/|gs://", options.workdir or "")
    return not (elsewhere or shared_disk or options.joins or options.accelerator)


def _parse_and_load(arguments):
    options = parse(arguments)
    config = load_config(options.config, options.overrides, reduced=options.reduced)
    assert config.resolved()["methods"]


def _check_name(word):
    if extras := re.fullmatch(r"\.\[(.*)]", word):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        assert set(extras[1].split(",")) <= set(project["optional-dependencies"])
    elif word.startswith(("tests/", "launch/", "docs/", ".ci/")):
        assert (ROOT / word).exists(), f"There is no {word}."
    elif word.startswith("report/"):
        assert Path(word).exists(), f"No command wrote {word}."


def _words(text):
    return set(re.findall(r"[a-z_]{2,}", text.lower()))
