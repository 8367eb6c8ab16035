"""Baselines in which one network learns from another."""

from fairjax.methods.two_models import afr, bpa, dfa, distillation, jtt, lff, xrm  # noqa: F401
