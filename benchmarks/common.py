"""How the benchmarks start a run."""

from fairjax.data import draw_splits
from fairjax.engine import Judge, Launcher, Trainer
from fairjax.experiment import Config, make_plan
from fairjax.methods import METHODS


def plan_of(**config):
    return make_plan(Config.from_dict(config))


def trainer_of(plan, run):
    """A run's trainer, which sees only what the run declares, and the run's splits."""
    recipe = run.recipe
    splits, _ = draw_splits(run.table, recipe.data, run.id.seed)
    data = splits.visible_to(run.sensitive_use, run.id.attribute)
    judge = Judge(recipe.train, data.class_shares, data.validation)
    return Trainer(
        data, recipe.model, recipe.train, judge, run.id.seed, Launcher(plan.mesh)
    ), splits


def prepare(plan, run):
    """A function that fits one run, and the run's splits."""
    trainer, splits = trainer_of(plan, run)
    return lambda: METHODS[run.method].train(run.recipe.options, trainer.data, trainer), splits
