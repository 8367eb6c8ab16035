"""Paths of work directories, which may be in a Cloud Storage bucket."""

import importlib.util
from pathlib import Path
from typing import cast

from fairjax.errors import InputError


def is_remote(path: Path | str) -> bool:
    return str(path).startswith("gs://")


def locate(path: Path | str) -> Path:
    """For `gs://`, an `etils.epath.Path`, which has most methods of a `Path`."""
    if not is_remote(path):
        if "://" in str(path):
            raise InputError(f"Cannot open {path}. Give a folder, or a path on gs://.")
        return Path(path)
    if not importlib.util.find_spec("gcsfs"):
        raise InputError(f'{path} needs gcsfs. Install ".[gcs]".')
    import fsspec.config
    from etils import epath

    # A remembered listing would hide what other hosts have written since.
    fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False
    return cast(Path, epath.Path(path))
