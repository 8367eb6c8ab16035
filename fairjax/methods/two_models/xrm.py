"""Cross-risk minimisation, followed by Group DRO."""

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Predictor, Step, Trainer, balancing_weights
from fairjax.methods.registry import register_objective
from fairjax.methods.robust import group_dro
from fairjax.methods.two_models.twins import Twins
from fairjax.options import Options


class XrmOptions(Options):
    twin_epochs: PositiveInt | None = None  # None: as many as the final model's.
    eta: NonNegativeFloat = 0.01  # Of Group DRO.


@register_objective(
    "xrm",
    XrmOptions,
    sensitive_use="none",
    selection="class_balanced_accuracy",
    sampling="weights",
    sample_weights=False,
    builds_on=(Twins, group_dro),
)
def xrm(options: XrmOptions, data: Splits, trainer: Trainer) -> Fit:
    """Finds groups by the errors of twins that imitate each other, and runs Group DRO on them.

    A coin gives each row to one twin. At each visit its label becomes the other twin's prediction
    with probability (confidence - 1/C) C / (C - 1), for C classes. A row is marked if either twin
    then misses its true label, and the cells are those of class and mark. Pezeshki et al.,
    "Discovering Environments with XRM", ICML 2024. Ours: the twins have the final model's
    architecture and options, where the authors tune theirs by the share of flipped labels; and the
    epoch is chosen without marks on validation rows.
    """
    labels, epochs = data.train.labels, options.twin_epochs or trainer.options.epochs
    coins = np.random.default_rng(trainer.seed).random(len(labels)) < 0.5
    objective = Objective(xrm_loss, {"coins": coins, "seed": np.uint32(trainer.seed)}, labels)
    both = trainer.using(
        model=Twins(base=trainer.model), epochs=epochs, selection="last", sampling="shuffle"
    ).fit("twins", objective=objective)
    trainer.other_seconds.append(both.seconds)

    module, marked = both.predictor.module(), np.zeros(len(labels), bool)
    for network in (module.debiased, module.biased):
        twin = Predictor.of(trainer.model, network, trainer.launcher.mesh)
        marked |= twin.decide(trainer.score(twin, data.train)) != labels
    cells = (2 * labels + marked).astype(np.int32)
    robust = group_dro.objective(group_dro.GroupDroOptions(eta=options.eta), cells)
    return trainer.fit(weights=balancing_weights(cells), objective=robust)


def xrm_loss(step: Step, working_labels: jax.Array, coins: jax.Array, seed: jax.Array) -> Loss:
    """Each twin's loss is the sum over classes of the mean loss of its own rows."""
    twin = step.model.biased
    first, second = step.logits, twin.head(twin.embed(step.inputs, step.mask))
    is_second, labels = step.read(coins), step.read(working_labels)
    own = jnp.where(is_second[:, None], second, first)
    other = jnp.where(is_second[:, None], first, second)
    cells = jnp.where(step.mask, 2 * labels + is_second, -1)
    count = 2 * weights.count_classes(own)
    sizes, (sums,) = weights.group_totals(cells, count, weights.cross_entropy(own, labels))

    # A draw depends on the row and not on its slot, and so not on the devices.
    key = jax.random.fold_in(jax.random.key(seed), step.number)
    draws = jax.vmap(lambda row: jax.random.uniform(jax.random.fold_in(key, row)))(step.rows)
    flipped = step.write(working_labels, flip(labels, other, draws))
    return Loss(jnp.sum(sums / jnp.maximum(sizes, 1)), step.weights, flipped)


def flip(labels: jax.Array, logits: jax.Array, draws: jax.Array) -> jax.Array:
    """The labels, of which the uniform `draws` replace some by confident predictions."""
    classes = weights.count_classes(logits)
    shares = jax.nn.softmax(jnp.pad(logits, ((0, 0), (classes - logits.shape[1], 0))))
    chances = (classes * shares.max(axis=1) - 1) / (classes - 1)
    return jnp.where(draws < chances, shares.argmax(axis=1).astype(labels.dtype), labels)
