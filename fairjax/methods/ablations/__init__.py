"""Section 4.7 of the dynamic reweighting paper: its method, with other groups of rows."""

from fairjax.methods.ablations import (  # noqa: F401
    dynamic_frozen,
    eo_groups,
    instance,
    loss_groups,
    random_groups,
)
