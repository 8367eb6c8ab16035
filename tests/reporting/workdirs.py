"""Work directories with chosen figures, written without training."""

import html.parser
import json
import xml.etree.ElementTree as ET

import pandas as pd

from fairjax.reporting import folders, merge, page

COUNTS = [[[30, 10], [20, 40]], [[25, 15], [30, 30]], [[22, 7], [18, 28]]]


def add_run(path, method="erm", seed=0, *, metrics=(), point=(), data=(), logs=(), **changes):
    """Plans a run and, unless `finished` is false, writes its result."""
    point, data = dict(point), {"name": "table", "sha256": "a" * 64} | dict(data)
    setting = ",".join(f"{key}={value}" for key, value in sorted(point.items())) or "default"
    name, recipe = changes.pop("name", method), changes.pop("recipe", {})
    file = path / "fairjax.json"
    empty = {"format": 1, "versions": {}, "methods": {}, "planned": {}}
    manifest = json.loads(file.read_text()) if file.exists() else empty
    recipe = recipe | {f"data.{key}": value for key, value in data.items()}
    origin = {"name": name, "code_sha256": "c", "recipe": recipe, "settings": {}}
    manifest["methods"].setdefault(method, origin)["settings"][setting] = data["sha256"]
    manifest["planned"].setdefault(method, []).append([setting, seed, None])
    folder = folders.run_folder(path, method, setting, seed)
    folder.mkdir(parents=True)
    file.write_text(json.dumps(manifest))
    if not changes.pop("finished", True):
        return folder

    measured = {
        "attribute": "sex",
        "metrics": {"accuracy": 0.7, "eo_sum": 0.2} | dict(metrics),
        "groups": ["f", "m"],
        "counts": COUNTS,
    } | changes.pop("measured", {})
    swept = {key[5:]: value for key, value in point.items() if key.startswith("data.")}
    result = {
        **{"method": method, "name": name, "setting": setting, "point": point, "seed": seed},
        **{"data": data | swept, "fitting": {}, "classes": ["no", "yes"], "notices": []},
        **{"sensitive_use": "none", "sensitive_as_input": False, "selection": "last"},
        **{"epoch": 1, "tuned": "", "threshold": 0.5, "n_train": 300, "n_test": 100},
        **{"train_seconds": 1.0, "measurements": [measured], "versions": {"fairjax": "0"}},
    }
    (folder / "result.json").write_text(json.dumps(result | changes))
    for log, columns in dict(logs).items():
        pd.DataFrame(columns).to_csv(folder / log, index=False)
    return folder


def merged(*paths):
    return merge.merge([folders.read_workdir(path) for path in paths])


def page_of(*paths):
    return page.render(merged(*paths))


def tooltips(svg):
    return [title.text for title in ET.fromstring(svg).findall(".//{*}path/{*}title")]


class Parsed(html.parser.HTMLParser):
    """The tags, attribute names and texts of a page, as a browser would read them."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)
