"""Small image sets in their publishers' layouts. An image's colour says which one it is."""

import io
import itertools
import tarfile
import zipfile

import numpy as np
from PIL import Image

from fairjax.data import DATA_SETS, load_table

SMALL = {"train_rows": 20, "held_out_per_cell": 2}


def load(name, **options):
    return load_table(DATA_SETS[name].parse({"image_size": 8} | options, "data").before_splitting())


def encode(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def numbered(number):
    return encode(Image.new("RGB", (12, 10), (number % 256, number // 256, 7)))


def numbers(table):
    corners = table.features.load()[:, 0, 0].astype(int)
    return (corners[:, 0] + 256 * corners[:, 1]).tolist()


def values(column):
    return [column.names[code] for code in column.codes]


def pack(path, members):
    """Writes a zip file, a compressed tar file or a folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(f"{path.stem}/{name}", content)
    elif path.suffix == ".gz":
        with tarfile.open(path, "w:gz") as archive:
            for name, content in reversed(members.items()):
                member = tarfile.TarInfo(f"images/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in members.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return path


def faces():
    """Eight images for each combination of two ages, two genders and two races."""
    fields = itertools.product((34, 35), (0, 1), (0, 3), range(8))
    return {
        f"{age}_{gender}_{race}_{number:03}.jpg.chip.jpg": numbered(number)
        for number, (age, gender, race, _) in enumerate(fields)
    }


def birds(folder, count=24):
    """A table and its images, laid out as Waterbirds is."""
    pack(folder, {f"kind{i % 2}/{i:02}.png": numbered(i) for i in range(count)})
    rows = [f"{i},kind{i % 2}/{i:02}.png,{i % 2},{i % 3},{i // 12}" for i in reversed(range(count))]
    (folder / "metadata.csv").write_text("\n".join(["img_id,img_filename,y,split,place", *rows]))
    path = folder / "metadata.csv"
    return {"path": path, "file": "img_filename", "label": "y", "sensitive": "place"}
