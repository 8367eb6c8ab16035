"""From the columns of new rows to decisions and probabilities."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from fairjax.data.columns import Decimal, fold
from fairjax.data.groups import form_groups, parts_of
from fairjax.data.new_rows import Encoder, find_places
from fairjax.errors import InputError
from fairjax.experiment.saved_model import SavedModel

_BLOCK_VALUES = 1 << 22


class Scorer:
    """Takes the parts of one table in turn. The arguments are those of an `Encoder`."""

    def __init__(
        self,
        model: SavedModel,
        names: Sequence[str],
        decimal: Decimal,
        read: Callable[[], Iterable[pa.Table]],
    ) -> None:
        self._model, self._encoder = model, Encoder(model.layout, names, decimal, read)
        grouping = model.predictor.grouping
        self._attributes, self._decimal = [grouping.attribute] if grouping else [], decimal
        wanted = [name for one in self._attributes for name in parts_of(one, names)]
        self._sensitive = find_places(wanted, names)
        cut = {fold(name): points for name, points in model.layout.cuts.items()}
        self._cuts = {name: cut[fold(name)] for name in wanted if fold(name) in cut}
        self._ungrouped = 0
        self._block = 1 << max(_BLOCK_VALUES // model.layout.width, 1).bit_length()

    @staticmethod
    def check(model: SavedModel) -> None:
        if model.layout.image_size:
            raise InputError(
                "This model was trained on images, and predict scores tables. Open it in Python, "
                "with SavedModel.load."
            )

    def __call__(self, part: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class, and its `[rows, classes]` probabilities."""
        logits = self.logits(part)
        return self._model.predictor.decide(logits), self._model.calibration.probabilities(logits)

    def logits(self, part: pa.Table) -> np.ndarray:
        starts = range(0, len(part), self._block)
        return np.concatenate([self._logits(part.slice(start, self._block)) for start in starts])

    def notices(self) -> list[str]:
        notices = self._encoder.notices()
        if self._ungrouped:
            notices.append(
                f"The model predicts by group, and {self._ungrouped:,} rows have no "
                f"{self._attributes[0]!r} that it knows. They are scored without one."
            )
        return notices

    def _logits(self, block: pa.Table) -> np.ndarray:
        columns = {name: block[place] for name, place in self._sensitive.items()}
        sensitive = form_groups(columns, self._attributes, self._cuts, self._decimal)
        if grouping := self._model.predictor.grouping:
            self._ungrouped += int((grouping.places(sensitive) < 0).sum())
        return self._model.logits(self._encoder.encode(block), sensitive)
