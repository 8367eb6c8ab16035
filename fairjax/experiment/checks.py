"""What a method and a selection rule need of the data."""

import numpy as np

from fairjax import metrics
from fairjax.data import DataOptions, ImageOptions, Rows, Table
from fairjax.errors import InputError, Terms, aside, listing
from fairjax.models import ModelOptions


def check_model(data: DataOptions, model: ModelOptions, batch_size: int) -> None:
    if data.gives_pixels and not model.reads_images:
        raise InputError(
            f"The model {model.name!r} reads columns, and {data.name!r} has images. Choose "
            "'resnet18' or 'cnn', or set data.frozen to true to give it the images' features."
        )
    if model.reads_images and not data.gives_pixels:
        remedy = ", or set data.frozen to false" if isinstance(data, ImageOptions) else ""
        raise InputError(
            f"The model {model.name!r} reads images, and these data are columns. Choose 'mlp' or "
            f"'linear'{remedy}."
        )
    if model.reads_images and batch_size < 2:
        raise InputError(f"{model.name!r} normalises over each batch. Raise train.batch_size.")


def check_sensitive(who: str, table: Table, otherwise: str, terms: Terms) -> None:
    if not table.sensitive:
        raise InputError(f"{who} needs sensitive labels. Set {terms.sensitive}, or {otherwise}.")


def check_columns(who: str, data: DataOptions) -> None:
    if data.gives_pixels:
        raise InputError(
            f"{who} reads columns, and {data.name!r} has images. Set data.frozen to true to give "
            "it the images' features, or choose another method."
        )


def check_unweighted(who: str, table: Table) -> None:
    if table.bookkeeping.sample_weights is not None:
        raise InputError(
            f"{who} cannot use sample weights. Move that column from data.sample_weight to "
            "data.drop, or choose another method."
        )


def check_two_classes(who: str, table: Table) -> None:
    if len(classes := table.labels.names) > 2:
        raise InputError(
            f"{who} supports two classes, and the label has {len(classes)} "
            f"({listing(classes, 4)}). Merge classes, or choose another method."
        )


def check_two_groups(who: str, table: Table) -> None:
    for attribute, groups in table.sensitive.items():
        if len(groups.names) > 2:
            raise InputError(
                f"{who} supports two groups, and {attribute!r} has {len(groups.names)} "
                f"({listing(groups.names, 4)}). Merge groups, or choose another method."
            )


def check_cells(who: str, table: Table, rows: Rows, split: str, seed: int, terms: Terms) -> None:
    """Rows of every class in every group."""
    classes = table.labels.names
    for attribute, groups in rows.sensitive.items():
        counts = metrics.GroupTable.of(
            rows.labels, rows.labels, len(classes), groups.codes, len(groups.names)
        )
        if len(empty := np.argwhere(counts.actual == 0)):
            group, label = empty[0]
            raise InputError(
                f"{who} needs {split} rows of every class in every group, but on seed {seed} group "
                f"{groups.names[group]!r} of {attribute!r} has none of class {classes[label]!r}. "
                f"Merge small groups, or enlarge the {split} share{aside(terms.split)}."
            )
