"""From the columns of new rows to a saved model's logits."""

import numpy as np
import pyarrow as pa

from fairjax.data.columns import fold
from fairjax.data.files import Chunks
from fairjax.data.groups import form_groups, parts_of
from fairjax.data.new_rows import Encoder, find_places
from fairjax.experiment.saved_model import SavedModel

_BLOCK_VALUES = 1 << 22


class Scorer:
    """Takes the parts of one table in turn."""

    def __init__(self, model: SavedModel, source: Chunks) -> None:
        self._model, self._source, self._encoder = model, source, Encoder(model.layout, source)
        grouping, names = model.predictor.grouping, source.schema.names
        self._attributes = [grouping.attribute] if grouping else []
        wanted = [name for one in self._attributes for name in parts_of(one, names)]
        self._sensitive = find_places(wanted, names)
        cut = {fold(name): points for name, points in model.layout.cuts.items()}
        self._cuts = {name: cut[fold(name)] for name in wanted if fold(name) in cut}
        self._ungrouped = 0
        self._block = 1 << max(_BLOCK_VALUES // model.layout.width, 1).bit_length()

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
        decimal, terms = self._source.decimal, self._source.terms
        sensitive = form_groups(columns, self._attributes, self._cuts, decimal, terms)
        if grouping := self._model.predictor.grouping:
            self._ungrouped += int((grouping.places(sensitive) < 0).sum())
        return self._model.logits(self._encoder.encode(block), sensitive)
