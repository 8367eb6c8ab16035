"""From a config to results: planning runs, training them, and the work directory."""

from fairjax.experiment.config import Config
from fairjax.experiment.loading import load_config
from fairjax.experiment.plan import Plan, make_plan
from fairjax.experiment.runner import Outcome, run_experiment
from fairjax.experiment.saved_model import SavedModel
from fairjax.experiment.workdir import Workdir, default_workdir
from fairjax.reporting.records import Result

__all__ = [
    "Config",
    "Outcome",
    "Plan",
    "Result",
    "SavedModel",
    "Workdir",
    "default_workdir",
    "load_config",
    "make_plan",
    "run_experiment",
]
