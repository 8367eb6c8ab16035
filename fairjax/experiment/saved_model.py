"""The model that a finished run keeps: arrays and JSON, with no pickle."""

import dataclasses
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from fairjax.data import Categories, Layout
from fairjax.engine import Predictor, make_mesh
from fairjax.engine.calibration import Calibration
from fairjax.engine.predictor import Grouping
from fairjax.engine.programs import CACHED_ROWS, Network
from fairjax.errors import InputError
from fairjax.models import MODELS, ModelOptions
from fairjax.models.registry import parse_saved
from fairjax.paths import locate
from fairjax.reporting.records import FORMAT, Format, read_json

MODEL_FILES = ("model.npz", "model.json")


class _Description(Format):
    format: int = FORMAT
    model: dict[str, Any]
    layout: Layout
    classes: tuple[str, ...]
    grouping: Grouping | None = None
    calibration: Calibration = Calibration()


def _parse_model(values: dict[str, Any]) -> ModelOptions:
    if values.get("name") not in MODELS:
        import fairjax.methods  # noqa: F401  Some register a model that only they build.
    return parse_saved(values)


@dataclasses.dataclass(frozen=True, eq=False)
class SavedModel:
    """A predictor, with the layout of its inputs and the names of its classes."""

    predictor: Predictor
    layout: Layout
    classes: tuple[str, ...]
    calibration: Calibration

    @property
    def model(self) -> ModelOptions:
        return self.predictor.model

    def logits(self, matrix: np.ndarray, sensitive: Mapping[str, Categories]) -> np.ndarray:
        """Of encoded rows. They are padded to a power of two, so that few shapes are compiled."""
        # A smaller batch would round otherwise, and a row's score would depend on its file.
        size = max(1 << (len(matrix) - 1).bit_length(), CACHED_ROWS)
        padded = np.pad(matrix, ((0, size - len(matrix)), (0, 0)))
        outputs = self.predictor.compile(Network.apply, padded, np.arange(size, dtype=np.int32))()
        return self.predictor.for_own_groups(outputs[: len(matrix)], sensitive)

    def files(self) -> dict[str, bytes | str]:
        """By name. The description comes last, as it marks the model as complete."""
        arrays = io.BytesIO()
        np.savez(arrays, allow_pickle=False, **self.predictor.arrays())
        saved = _Description(
            model=self.model.model_dump(mode="json"),
            layout=self.layout,
            classes=self.classes,
            grouping=self.predictor.grouping,
            calibration=self.calibration,
        )
        return dict(zip(MODEL_FILES, (arrays.getvalue(), saved.model_dump_json()), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        """For scikit-learn, which pickles its estimators."""
        return self._from_files, tuple(self.files().values())

    @classmethod
    def _from_files(cls, arrays: bytes, description: str | bytes) -> Self:
        saved = _Description.model_validate_json(description)
        model, mesh = _parse_model(saved.model), make_mesh(jax.local_devices())
        with np.load(io.BytesIO(arrays)) as file:
            predictor = Predictor.from_arrays(dict(file), model, len(saved.classes), mesh)
        predictor = dataclasses.replace(predictor, grouping=saved.grouping)
        return cls(predictor, saved.layout, saved.classes, saved.calibration)

    @classmethod
    def load(cls, where: Path | str) -> Self:
        """Opens the model in a run's folder or an exported one, on the devices of this process."""
        arrays, description = (locate(where) / name for name in MODEL_FILES)
        if not description.exists():
            raise InputError(f"{where} holds no model. Give the folder of a finished run.")
        remedy = "Export it again, or pass --rerun to replace it."
        _parse_model(read_json(description, _Description, remedy).model)  # Names what is wrong.
        try:
            return cls._from_files(arrays.read_bytes(), description.read_bytes())
        except EOFError, FileNotFoundError, KeyError, ValueError, zipfile.BadZipFile:
            raise InputError(f"{arrays} is missing or damaged. {remedy}") from None
