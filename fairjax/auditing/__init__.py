"""Measures any model's decisions by group. Nothing here imports JAX."""

from fairjax.auditing.api import audit
from fairjax.auditing.display import to_html
from fairjax.auditing.limits import Verdict, check_limits
from fairjax.auditing.measures import Audit

__all__ = ["Audit", "Verdict", "audit", "check_limits", "to_html"]
