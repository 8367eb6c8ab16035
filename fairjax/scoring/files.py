"""Scores a file in bounded memory."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from fairjax.data.columns import Decimal, fold
from fairjax.data.files import open_chunks
from fairjax.errors import InputError, Terms
from fairjax.experiment.saved_model import SavedModel
from fairjax.scoring.scorer import Scorer
from fairjax.scoring.writing import PREDICTION, PROBABILITY, check_output, writing

_TERMS = Terms(decimal="--decimal", sheet="--sheet")


def score_file(
    model: SavedModel, source: Path, output: Path, decimal: Decimal = None, sheet: str | None = None
) -> tuple[dict[str, int], list[str]]:
    """Writes the rows of `source` with their predictions. After an error, `output` is as it was.

    Returns how many rows were given each class, and any notices.
    """
    if model.layout.image_size:
        raise InputError(
            "This model was trained on images, and predict scores tables. Open it in Python, with "
            "SavedModel.load."
        )
    chunks = open_chunks(source, model.layout.features[0].name, decimal, sheet, _TERMS)
    check_output(output, source)
    scorer = Scorer(model, chunks)
    probabilities = ((PROBABILITY + name, pa.float32()) for name in model.classes)
    classes = _typed(model.classes)
    schema = pa.schema([(PREDICTION, classes.type), *probabilities])
    if taken := [name for name in chunks.schema.names if fold(name) in map(fold, schema.names)]:
        raise InputError(f"{source} has a column {taken[0]!r} already. Rename or remove it.")

    counts = np.zeros(len(classes), np.int64)
    writes: deque[Future[None]] = deque()
    # One part is written while the next is scored.
    with writing(output, chunks, schema) as write, ThreadPoolExecutor(1) as writer:
        for part in filter(len, chunks.read()):
            predicted = model.predictor.decide(logits := scorer.logits(part))
            shares = model.calibration.probabilities(logits)
            counts += np.bincount(predicted, minlength=len(classes))
            columns = [*part.columns, classes.take(predicted), *shares.T.astype(np.float32, "C")]
            scored = pa.table(columns, names=[*part.column_names, *schema.names])
            writes.append(writer.submit(write, scored))
            if len(writes) > 1:
                writes.popleft().result()
        for last in writes:
            last.result()
    return dict(zip(model.classes, counts.tolist(), strict=True)), scorer.notices()


def _typed(classes: tuple[str, ...]) -> pa.Array:
    """Whole numbers and Booleans keep their type, for a Parquet file."""
    text = pa.array(classes)
    for kind in (pa.int64(), pa.bool_()):
        try:
            if (typed := text.cast(kind)).cast(pa.string()) == text:
                return typed
        except pa.ArrowInvalid:
            continue
    return text
