"""Ridge regression on a head's features, judged and applied without each row's own target.

One eigendecomposition gives the fit for every penalty, and the error that each row would have had
if it had been left out. So cross-validation needs no folds and no refits.
"""

import jax
import jax.numpy as jnp
import numpy as np

from fairjax.influence import Batching

_PENALTIES = np.logspace(-3, 3, 13, dtype=np.float32)  # In units of the mean eigenvalue.
_TINY = 1e-6

Labelled = tuple[jax.Array, jax.Array]  # Inputs and class labels, in batches.


def predict(
    spec: tuple[Batching, Batching, int],
    others: Labelled,
    fitted: Labelled,
    targets: jax.Array,
    known: jax.Array,
) -> jax.Array:
    """`[targets, rows]` for `others` and then for `fitted`, as differences from the class means.

    Each class has a free intercept. The penalty is the one with the least left-out squared error.
    """
    (inputs, labels), known = fitted, known[..., None]
    members = known * jax.nn.one_hot(labels, spec[2])
    shares = members / jnp.maximum(members.sum(axis=(0, 1), keepdims=True), 1)
    centres = _total(shares, inputs)
    x, y = known * (inputs - centres[labels]), known * (targets - _total(shares, targets)[labels])
    values, vectors = jnp.linalg.eigh(_total(x, x))
    penalties = _PENALTIES * jnp.maximum(values.mean(), _TINY)
    shrinkage = 1 / (values.clip(0)[:, None] + penalties[None, :])

    rotated = x @ vectors
    solutions = shrinkage[:, :, None] * _total(rotated, y)[:, None, :]
    leverages = rotated**2 @ shrinkage + shares.sum(axis=2, keepdims=True)
    errors = y[:, :, None, :] - jnp.tensordot(rotated, solutions, 1)
    errors /= jnp.maximum(1 - leverages, _TINY)[..., None]
    best = jnp.sum(errors**2, axis=(0, 1, 3)).argmin()
    coefficients = vectors @ solutions[:, best]

    def apply(inputs: jax.Array, labels: jax.Array) -> jax.Array:
        return inputs @ coefficients - (centres @ coefficients)[labels]

    left_out = jnp.where(known > 0, y - errors[:, :, best], apply(*fitted))
    return jnp.concatenate([spec[0].collect(apply(*others)), spec[1].collect(left_out)]).T


def _total(a: jax.Array, b: jax.Array) -> jax.Array:
    """Aᵀ B, over the rows of all batches."""
    return jnp.einsum("bsi,bsj->ij", a, b)
