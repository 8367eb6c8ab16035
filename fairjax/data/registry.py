"""The data sets that a config can name."""

import inspect
from typing import cast

from fairjax.data.adult import Adult
from fairjax.data.bank import Bank
from fairjax.data.communities import Communities
from fairjax.data.compas import Compas
from fairjax.data.german import German
from fairjax.data.images.catdog import CatDog
from fairjax.data.images.celeba import CelebA
from fairjax.data.images.colored_digits import ColoredDigits
from fairjax.data.images.colored_mnist import ColoredMnist
from fairjax.data.images.image_folder import ImageFolder
from fairjax.data.images.options import ImageOptions
from fairjax.data.images.prepared_tfds import PreparedTfds
from fairjax.data.images.utkface import UtkFace
from fairjax.data.law_school import LawSchool
from fairjax.data.meps import Meps
from fairjax.data.sources import DataOptions, TableOptions, UserTable
from fairjax.errors import InputError, listing
from fairjax.options import enter

DATA_SETS: dict[str, type[DataOptions]] = {}


def register[Kind: type[DataOptions]](data_set: Kind) -> Kind:
    """A class decorator that offers a data set to configs, under the default of its `name`."""
    who = f"The data set {data_set.__name__}"
    if not issubclass(data_set, TableOptions | ImageOptions):
        raise InputError(f"{who} has no rows. Derive it from FrameTable or UserTable.")
    if inspect.isabstract(data_set):
        raise InputError(f"{who} lacks {listing(data_set.__abstractmethods__)}. Add that method.")
    if not isinstance(name := data_set.model_fields["name"].default, str):
        raise InputError(f'{who} has no name. Add a field name: str = "...".')
    enter(DATA_SETS, "data set", name, cast(type[DataOptions], data_set))
    return data_set


for _table in (UserTable, Compas, Adult, German, Bank, LawSchool, Communities, Meps):
    register(_table)
for _images in (ImageFolder, PreparedTfds, UtkFace, CelebA, CatDog, ColoredMnist, ColoredDigits):
    register(_images)
