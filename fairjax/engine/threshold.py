"""The operating point: where scores become decisions."""

import math

import numpy as np

from fairjax.engine.options import Share, TrainOptions
from fairjax.errors import InputError

_RARE = 0.3  # Of an even share: under 15% of the rows, with two classes.


def has_rare_class(class_shares: np.ndarray) -> bool:
    return bool(class_shares.min() < _RARE / len(class_shares))


def operating_point(options: TrainOptions, class_shares: np.ndarray) -> float | Share:
    """Resolves `train.threshold` to a probability or a share of positives."""
    threshold = options.threshold
    if len(class_shares) > 2:
        if threshold != "auto":
            raise InputError(
                f"train.threshold needs two classes, and the label has {len(class_shares)}. "
                "Remove it: the likeliest class is predicted."
            )
        return 0.5
    if threshold == "base_rate" or (threshold == "auto" and has_rare_class(class_shares)):
        return Share(share=float(class_shares[1]))
    return 0.5 if isinstance(threshold, str) else threshold


def log_odds(probability: float) -> float:
    """Rounded to float32, so that the host and the devices cut at the same place."""
    return float(np.float32(math.log(probability / (1 - probability))))


def cut_at_share(share: float, logits: np.ndarray) -> float:
    """The log-odds that `share` of the rows exceed, as nearly as ties allow."""
    scores = logits[:, 0]
    wanted = min(max(round(share * len(scores)), 1), len(scores) - 1)
    last_in = np.partition(scores, -wanted)[-wanted]
    # Tied rows go the same way: whichever comes nearer the share, short of all or none.
    above, below = scores[scores > last_in], scores[scores < last_in]
    too_many, too_few = len(scores) - len(below) - wanted, wanted - len(above)
    if len(below) and (too_many <= too_few or not len(above)):
        return _between(below.max(), last_in)
    return _between(last_in, above.min()) if len(above) else float(last_in)


def _between(low: np.float32, high: np.float32) -> float:
    """The middle, so that rounding on another device flips neither neighbour."""
    middle = low / 2 + high / 2
    return float(middle if middle < high else low)


def decide(logits: np.ndarray, cut: float) -> np.ndarray:
    """The predicted class of each row."""
    return (logits[:, 0] > cut).astype(np.int64) if logits.shape[1] == 1 else logits.argmax(axis=1)
