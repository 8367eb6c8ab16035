"""Loads an image set as the one table that all seeds share."""

import numpy as np

from fairjax.data.cache import cache_folder
from fairjax.data.columns import Categories
from fairjax.data.images.content import digest
from fairjax.data.images.options import Annotations, ImageOptions
from fairjax.data.images.prepare import prepare_pixels, prepare_records
from fairjax.data.labels import check_groups, find_label_and_sensitive, order_classes, parse_levels
from fairjax.data.layout import Layout
from fairjax.data.raw import sha256_of
from fairjax.data.table import Table
from fairjax.errors import InputError


def read_images(options: ImageOptions) -> Table:
    """Reads and checks an image set, preparing whatever the cache lacks."""
    try:
        return _read(options)
    except OSError as error:
        raise InputError(
            f"Cannot prepare {options.name!r}: {error}. Check that its files can be read, and that "
            f"{cache_folder()} can be written and has room; FAIRJAX_CACHE_DIR moves it."
        ) from None


def _read(options: ImageOptions) -> Table:
    source = options.source()
    prepared = prepare_records(options.name, source)
    known = source.annotate(prepared.index)
    label, sensitive = find_label_and_sensitive(options, known.columns)
    labels = parse_levels(label, known.columns[label])
    rows, notices = _usable_rows(known, label, labels)
    labels = labels.take(rows).without_unused()
    labels, positive = order_classes(label, labels, options.positive_among(labels.names))
    groups = {name: parse_levels(name, known.columns[name]) for name in sensitive}
    groups = {name: column.take(rows).without_unused() for name, column in groups.items()}
    for name, column in groups.items():
        notices += check_groups(name, column)
    split = None if known.split is None else _checked_split(known.split[rows], labels)

    # Decoding is slow, so it waits until all else is known to be in order.
    store = prepare_pixels(source, prepared, options.image_size)
    return Table(
        features=store.select(rows if known.images is None else known.images[rows]),
        layout=Layout(features=(), image_size=options.image_size),
        labels=labels,
        positive=positive,
        sensitive=groups,
        sha256=digest(prepared.sha256, source.label_file and sha256_of(source.label_file)),
        row_ids=rows,
        notices=(*known.notices, *notices),
        fixed_split=split,
    )


def _usable_rows(known: Annotations, name: str, labels: Categories) -> tuple[np.ndarray, list[str]]:
    usable, notices = np.ones(len(labels.codes), bool), []
    if known.left_out is not None:
        usable = known.left_out.missing()
        for reason, count in zip(known.left_out.names, known.left_out.counts(), strict=True):
            notices.append(f"Left out {count:,} images {reason}.")
    if unlabelled := (usable & labels.missing()).sum():
        notices.append(f"Left out {unlabelled:,} rows that have no {name!r}.")
    rows = np.flatnonzero(usable & ~labels.missing())
    if not len(rows):
        raise InputError(f"No image has a {name!r}. Check data.label and the set's files.")
    return rows, notices


def _checked_split(split: np.ndarray, labels: Categories) -> np.ndarray:
    for part, name in enumerate(("training", "validation", "test")):
        counts = labels.take(split == part).counts()
        if not counts.all():
            raise InputError(
                f"The fixed split has no {name} image of class {labels.names[counts.argmin()]!r}. "
                "Add some, or set data.split to three shares."
            )
    return split.astype(np.int8)
