"""Names the groups that have too few validation rows."""

import numpy as np

from fairjax.data import Categories, Splits
from fairjax.errors import listing

FEWEST_ROWS = 10  # Below this, a rate is too rough to rely on.
ENLARGE = "enlarge the validation share (data.split, or the estimator's validation_fraction)"
MORE_ROWS = f"Merge small groups, or {ENLARGE}."
_MOST_LISTED = 5


def describe_thin(groups: Categories, fewest: np.ndarray, data: Splits) -> str:
    """The validation rows by class of each group whose `fewest` are too few. Empty if none is."""
    thin = [group for group in fewest.argsort() if fewest[group] < FEWEST_ROWS]
    if not thin:
        return ""

    def describe(group: int) -> str:
        labels = data.validation.labels[groups.codes == group]
        counts = np.bincount(labels, minlength=data.num_classes)
        return f"{groups.names[group]!r} has {counts.tolist()}"

    more = [f"and {len(thin) - _MOST_LISTED} more"] if len(thin) > _MOST_LISTED else []
    each = "; ".join([*map(describe, thin[:_MOST_LISTED]), *more])
    return f"of the classes {listing(data.class_names or range(data.num_classes))}, {each}"
