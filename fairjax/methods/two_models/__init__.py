"""Baselines in which one network learns from another."""

from fairjax.methods.two_models import bpa, dfa, distillation, jtt, lff  # noqa: F401
