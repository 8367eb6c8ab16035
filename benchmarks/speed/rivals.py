"""The same perceptron in PyTorch and scikit-learn, each written for speed.

Every rival is `fit(splits, hidden, batch_size, epochs, rate) -> test predictions`. They are let
off reweighting, logs and saved models, and scikit-learn also off validation.
"""

import functools
import itertools
import warnings


def scikit_learn(splits, hidden, batch_size, epochs, rate):
    import sklearn
    from sklearn.neural_network import MLPClassifier

    (x, y), _, (x_test, _) = splits
    model = MLPClassifier(
        hidden,
        alpha=0,
        batch_size=batch_size,
        learning_rate_init=rate,
        max_iter=epochs,
        n_iter_no_change=epochs,
    )
    with warnings.catch_warnings(action="ignore"), sklearn.config_context(assume_finite=True):
        return model.fit(x, y).predict(x_test)


def torch_eager(splits, hidden, batch_size, epochs, rate):
    """Fused Adam, one logit, and batches sliced from a tensor that is shuffled once an epoch."""
    import torch

    params = [p.requires_grad_() for p in _new_layers(splits, hidden)]
    optimizer = torch.optim.Adam(params, rate, fused=True)

    def step(x, y):
        optimizer.zero_grad()
        _loss(params, x, y).backward()
        optimizer.step()

    return _torch_loop(splits, params, step, batch_size, epochs)


def torch_compiled(splits, hidden, batch_size, epochs, rate):
    """The loss, its gradient and Adam in one graph, which Inductor calls from C++."""
    import torch

    params = _new_layers(splits, hidden)
    moments = [[torch.zeros_like(p) for p in params] for _ in range(2)]
    step = functools.partial(
        _compiled_step(), params, *moments, torch.zeros(()), torch.tensor(rate)
    )
    return _torch_loop(splits, params, step, batch_size, epochs)


@functools.cache
def _compiled_step():
    import torch

    torch._dynamo.config.recompile_limit = 100

    def step(params, means, squares, count, rate, x, y):
        count += 1
        gradients = torch.func.grad(_loss)(params, x, y)
        for param, mean, square, gradient in zip(params, means, squares, gradients, strict=True):
            mean.lerp_(gradient, 0.1)
            square.lerp_(gradient * gradient, 0.001)
            param -= rate * mean / (1 - 0.9**count) / ((square / (1 - 0.999**count)).sqrt() + 1e-8)

    return torch.compile(step, fullgraph=True, dynamic=False, options={"cpp_wrapper": True})


def _new_layers(splits, hidden):
    import torch

    x, y = splits[0]
    widths = [x.shape[1], *hidden, 1 if y.max() == 1 else int(y.max()) + 1]
    layers = [torch.nn.Linear(a, b) for a, b in itertools.pairwise(widths)]
    return [p.detach() for layer in layers for p in (layer.weight, layer.bias)]


def _logits(params, x):
    import torch.nn.functional as F

    for weight, bias in zip(params[:-2:2], params[1:-2:2], strict=True):
        x = F.linear(x, weight, bias).relu_()
    return F.linear(x, *params[-2:]).squeeze(1)


def _loss(params, x, y):
    import torch.nn.functional as F

    logits = _logits(params, x)
    return (F.binary_cross_entropy_with_logits if logits.ndim == 1 else F.cross_entropy)(logits, y)


def _decide(params, x):
    logits = _logits(params, x)
    return logits > 0 if logits.ndim == 1 else logits.argmax(1)


def _torch_loop(splits, params, step, batch_size, epochs):
    import torch

    torch.set_flush_denormal(True)
    (x, y), (x_val, y_val), (x_test, _) = ([torch.from_numpy(a) for a in pair] for pair in splits)
    y, best, best_params = y.float() if y.max() == 1 else y.long(), -1, None
    for _ in range(epochs):
        order = torch.randperm(len(y))
        shuffled = x.index_select(0, order).split(batch_size), y[order].split(batch_size)
        for batch in zip(*shuffled, strict=True):
            step(*batch)
        with torch.no_grad():
            correct = int((_decide(params, x_val) == y_val).sum())
            if correct > best:
                best, best_params = correct, [p.clone() for p in params]
    return _decide(best_params, x_test).numpy()


def torch_stacked(splits, hidden, batch_size, epochs, rates):
    """One seed's models for all `rates` at once, as batched matrix products."""
    import torch

    torch.set_flush_denormal(True)
    (x, y), (x_val, y_val), (x_test, _) = ([torch.from_numpy(a) for a in pair] for pair in splits)
    models = [_new_layers(splits, hidden) for _ in rates]
    flat = torch.stack([torch.cat([p.ravel() for p in model]) for model in models]).requires_grad_()
    rates, mean, square = (
        torch.tensor(rates)[:, None],
        torch.zeros_like(flat),
        torch.zeros_like(flat),
    )

    def logits(flat, x):
        pieces = flat.split([p.numel() for p in models[0]], dim=1)
        x = x.T.expand(len(flat), -1, -1)
        for layer, (weight, bias) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
            x = x.relu_() if layer else x
            x = torch.baddbmm(bias[..., None], weight.unflatten(1, (bias.shape[1], -1)), x)
        return x[:, 0]

    y, steps, best, best_flat = y.float(), 0, torch.zeros(len(flat)), flat.detach().clone()
    for _ in range(epochs):
        for rows in torch.randperm(len(y)).split(batch_size):
            out, steps = logits(flat, x[rows]), steps + 1
            slope = (out.detach().sigmoid() - y[rows]) / len(rows)
            (gradient,) = torch.autograd.grad(out, flat, slope)
            mean.lerp_(gradient, 0.1)
            square.lerp_(gradient.square(), 0.001)
            scale = (square / (1 - 0.999**steps)).sqrt_().add_(1e-8)
            flat.data.addcdiv_(mean * rates, scale, value=-1 / (1 - 0.9**steps))
        correct = ((logits(flat.data, x_val) > 0) == y_val).sum(1)
        best_flat = torch.where((correct > best)[:, None], flat.data, best_flat)
        best = torch.maximum(best, correct)
    return (logits(best_flat, x_test) > 0).numpy()


RIVALS = {
    "scikit-learn": scikit_learn,
    "PyTorch, eager": torch_eager,
    "PyTorch, compiled": torch_compiled,
}
STACKED = "PyTorch, stacked"
