"""The model that a finished run keeps: arrays and JSON, with no pickle."""

import dataclasses
import io
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from fairjax.data import Layout
from fairjax.engine import Predictor, make_mesh
from fairjax.engine.predictor import Grouping
from fairjax.errors import InputError
from fairjax.models import ModelOptions
from fairjax.models.registry import parse_saved
from fairjax.paths import locate
from fairjax.reporting.records import read_json


class _Description(BaseModel):
    model: dict[str, Any]
    layout: Layout
    classes: tuple[str, ...]
    grouping: Grouping | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class SavedModel:
    """A predictor, with the layout of its inputs and the names of its classes."""

    predictor: Predictor
    layout: Layout
    classes: tuple[str, ...]

    @property
    def model(self) -> ModelOptions:
        return self.predictor.model

    def files(self) -> dict[str, bytes | str]:
        """By name. The description comes last, as it marks the model as complete."""
        arrays = io.BytesIO()
        np.savez(arrays, allow_pickle=False, **self.predictor.arrays())
        saved = _Description(
            model=self.model.model_dump(mode="json"),
            layout=self.layout,
            classes=self.classes,
            grouping=self.predictor.grouping,
        )
        return {"model.npz": arrays.getvalue(), "model.json": saved.model_dump_json()}

    @classmethod
    def load(cls, where: Path | str) -> Self:
        """Opens the model in a run's folder, on the devices of this process."""
        if not ((folder := locate(where)) / "model.json").exists():
            raise InputError(f"{folder} holds no model. Give the folder of a finished run.")
        saved = read_json(folder / "model.json", _Description, "Pass --rerun to replace it.")
        model = parse_saved(saved.model)
        with np.load(io.BytesIO((folder / "model.npz").read_bytes())) as file:
            predictor = Predictor.from_arrays(dict(file), model, len(saved.classes), make_mesh())
        return cls(
            dataclasses.replace(predictor, grouping=saved.grouping), saved.layout, saved.classes
        )
