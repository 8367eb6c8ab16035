"""Baselines that change the loss of one network."""

from fairjax.methods.robust import arl, chi2_dro, fairrf, focal, group_dro, vfair  # noqa: F401
