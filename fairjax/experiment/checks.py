"""What a method and a selection rule need of the data."""

import numpy as np

from fairjax import metrics
from fairjax.data import DataOptions, ImageOptions, Rows, Table
from fairjax.engine import RULES
from fairjax.engine.threshold import operating_point
from fairjax.errors import InputError, Terms, aside, listing
from fairjax.experiment.config import Recipe
from fairjax.methods import METHODS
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


def check_columns(method: str, data: DataOptions) -> None:
    if METHODS[method].reads_columns and data.gives_pixels:
        raise InputError(
            f"Method {method!r} reads columns, and {data.name!r} has images. Set data.frozen to "
            "true to give it the images' features, or choose another method."
        )


def check_table(name: str, recipe: Recipe, table: Table, terms: Terms) -> None:
    """What holds for all seeds."""
    check_model(recipe.data, recipe.model, recipe.train.batch_size)
    method, who, classes = METHODS[name], f"Method {name!r}", table.labels.names
    rule = recipe.train.selection or method.selection
    for user, uses, other in (
        (who, method.sensitive_use_with(recipe.options) != "none", "dynamic"),
        ("train.sampling: cells", recipe.train.sampling == "cells", "classes"),
        (f"The selection rule {rule!r}", RULES[rule].sensitive_use != "none", "last"),
    ):
        if uses and not table.sensitive:
            raise InputError(
                f"{user} needs sensitive labels. Set {terms.sensitive}, or choose one without "
                f"them, such as {other!r}."
            )
    if not method.takes_sample_weights and table.bookkeeping.sample_weights is not None:
        raise InputError(
            f"{who} cannot use sample weights. Move that column from data.sample_weight to "
            "data.drop, or choose another method."
        )
    if (method.two_classes or method.compares_two_groups) and len(classes) > 2:
        raise InputError(
            f"{who} supports two classes, and the label has {len(classes)} "
            f"({listing(classes, 4)}). Merge classes, or choose another method."
        )
    for attribute, groups in table.sensitive.items():
        if method.compares_two_groups and len(groups.names) > 2:
            raise InputError(
                f"{who} supports two groups, and {attribute!r} has {len(groups.names)} "
                f"({listing(groups.names, 4)}). Merge groups, or choose another method."
            )
    if method.check:
        method.check(recipe.options, table)


def check_seed(
    name: str, recipe: Recipe, table: Table, rows: list[Rows], seed: int, terms: Terms
) -> None:
    """Of the training, validation and test `rows` that one seed has drawn."""
    method, (train, validation, _), classes = METHODS[name], rows, table.labels.names
    operating_point(recipe.train, np.bincount(train.labels) / len(train.labels))

    def check_cells(who: str, split: str, rows: Rows) -> None:
        for attribute, groups in rows.sensitive.items():
            counts = metrics.GroupTable.of(
                rows.labels, rows.labels, len(classes), groups.codes, len(groups.names)
            )
            for group, label in np.argwhere(counts.actual == 0):
                raise InputError(
                    f"{who} needs {split} rows of every class in every group, but on seed {seed} "
                    f"group {groups.names[group]!r} of {attribute!r} has none of class "
                    f"{classes[label]!r}. Merge small groups, or enlarge the {split} "
                    f"share{aside(terms.split)}."
                )

    if method.compares_two_groups:
        check_cells(f"Method {name!r}", "validation", validation)
        if method.sensitive_use_with(recipe.options) != "validation":
            check_cells(f"Method {name!r}", "training", train)
    if RULES[rule := recipe.train.selection or method.selection].sensitive_use != "none":
        check_cells(f"The selection rule {rule!r}", "validation", validation)
