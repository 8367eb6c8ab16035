"""GrowNet."""

import jax
import jax.numpy as jnp
from flax import nnx
from pydantic import Field, PositiveInt

from fairjax import weights
from fairjax.data import Scaling, Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.models import DenseNetwork, ModelOptions, register_internal
from fairjax.options import Options


class GrowNetOptions(Options):
    stages: int = Field(15, ge=1, le=200)
    width: PositiveInt = 16


class Ensemble(nnx.Module):
    """All the learners at once. One that has not been trained yet adds 0."""

    def __init__(
        self, scaling: Scaling, prior: jax.Array, stages: int, width: int, rngs: nnx.Rngs
    ) -> None:
        # Its hidden layer is the part of every learner's first layer that reads the inputs.
        self.inputs = DenseNetwork(scaling, prior, [stages * width], rngs)
        initialize = nnx.initializers.lecun_uniform(batch_axis=(0, 1))
        self.kernels = nnx.Param(initialize(rngs.params(), (stages, 2, width, width)))
        self.biases = nnx.Param(jnp.zeros((stages, width)))
        self.outputs = nnx.Param(jnp.zeros((stages, width + 1)))
        self.rate, self.prior = nnx.Param(jnp.ones(())), nnx.Variable(prior)

    def __call__(self, inputs: jax.Array) -> jax.Array:
        return self.head(self.embed(inputs))

    def head(self, votes: jax.Array) -> jax.Array:
        return self.prior[0] + self.rate[...] * votes.sum(axis=1, keepdims=True)

    def embed(self, inputs: jax.Array, _: jax.Array | None = None) -> jax.Array:
        """Each learner's output, `[rows, stages]`."""
        return self.votes(inputs, jnp.ones(len(self.biases[...]), bool))

    def votes(self, inputs: jax.Array, trained: jax.Array) -> jax.Array:
        """`embed`, with gradients only for the learners that are marked as `trained`."""

        def learn(before: jax.Array, stage: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
            from_inputs, kernels, bias, output, is_trained = stage
            first = jax.nn.leaky_relu(from_inputs + before @ kernels[0])
            second = jax.nn.relu(first @ kernels[1] + bias[None, :])
            found = (second, second @ output[:-1] + output[-1])
            return jax.tree.map(lambda x: jnp.where(is_trained, x, jax.lax.stop_gradient(x)), found)

        read = self.inputs.layers[0](self.inputs.standardize(inputs))
        read = read.reshape(len(inputs), *self.biases.shape).swapaxes(0, 1)
        stages = (read, self.kernels[...], self.biases[...], self.outputs[...], trained)
        return jax.lax.scan(learn, jnp.zeros_like(read[0]), stages)[1].T


@register_internal
class GrowNet(ModelOptions, GrowNetOptions):
    name: str = "grownet"

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return Ensemble(scaling, prior_logits, self.stages, self.width, rngs)


@register_objective(
    "grownet", GrowNetOptions, sensitive_use="none", two_classes=True, reads_columns=True
)
def grownet(options: GrowNetOptions, data: Splits, trainer: Trainer) -> Fit:
    """Gradient boosting of small networks, each of which also reads the last one's hidden layer.

    A stage first fits its learner to the Newton step of the logistic loss. Then all learners so
    far, and their common rate, descend that loss. It ignores `model`. Badirli et al., "Gradient
    Boosting Neural Networks: GrowNet", 2020. Ours: the stages divide `train.epochs` and share one
    optimiser and learning rate, and there is no batch normalisation.
    """
    growing = trainer.using(model=GrowNet(**options.model_dump()))
    return growing.fit(objective=Objective(grownet_loss))._replace(weights=None)


def grownet_loss(step: Step, _: None) -> Loss:
    model, stages = step.model, jnp.arange(step.features.shape[1])
    halves = 2 * len(stages) * step.number // (step.steps_per_epoch * step.epochs)
    stage, corrects = halves // 2, halves % 2 == 1
    votes = model.votes(step.inputs, jnp.where(corrects, stages <= stage, stages == stage))

    before = jax.lax.stop_gradient(model.head(votes * (stages < stage)[None, :])[:, 0])
    new, likely = jax.lax.stop_gradient(model.rate[...]) * votes[:, stage], jax.nn.sigmoid(before)
    # h (new - (y - p) / h)² with h = p (1 - p), multiplied out so that nothing is divided by h.
    newton = likely * (1 - likely) * new**2 - 2 * new * (step.labels - likely)
    logits = model.head(votes)
    logistic = weights.cross_entropy(logits, step.labels)
    return Loss(step.mean(jnp.where(corrects, logistic, newton)), step.weights, logits=logits)
