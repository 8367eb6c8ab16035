"""From a config to results: planning runs, training them, and the work directory."""
# ruff: noqa: F401

from typing import TYPE_CHECKING

from fairjax import lazy

if TYPE_CHECKING:
    from fairjax.experiment.config import Config
    from fairjax.experiment.loading import load_config
    from fairjax.experiment.plan import Plan, make_plan
    from fairjax.experiment.runner import Outcome, run_experiment
    from fairjax.experiment.saved_model import SavedModel
    from fairjax.experiment.workdir import Workdir, default_workdir
    from fairjax.reporting.records import Result
else:
    __all__, __getattr__ = lazy.exports(__file__)
