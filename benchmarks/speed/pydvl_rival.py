"""Scores every training row with pyDVL's exact solver, for each request on stdin.

pyDVL needs NumPy 1, so this runs in an environment of its own. See influence.py.
"""

import sys

import numpy as np
import torch
from pydvl.influence.torch import DirectInfluence
from torch.utils.data import DataLoader

problem = {name: torch.from_numpy(array) for name, array in np.load(sys.argv[1]).items()}
x, y, other_x, other_y = (problem[name] for name in ("x", "y", "other_x", "other_y"))
model = torch.nn.Linear(x.shape[1], 1, bias=False).eval()
model.weight.data = problem["theta"][None]


def score(way, batch_size):
    batches = list(zip(x.split(batch_size), y[:, None].split(batch_size), strict=True))
    # pyDVL's Hessian is that of the mean loss.
    solver = DirectInfluence(model, torch.nn.BCEWithLogitsLoss(), regularization=1 / len(y))
    solver.fit(DataLoader(batches, batch_size=None))
    if way == "pairs":  # As pyDVL's own examples do it.
        pairs = (solver.influences(other_x, other_y[:, None], *batch) for batch in batches)
        return torch.cat([matrix.sum(0) for matrix in pairs]) / len(y)
    # Summing the factors first avoids a matrix of validation rows by training rows.
    factor = solver.influence_factors(other_x, other_y[:, None]).sum(0, keepdim=True)
    return torch.cat([solver.influences_from_factors(factor, *b) for b in batches], 1)[0] / len(y)


print("ready", flush=True)
for line in sys.stdin:
    way, size = line.split()
    np.save(sys.argv[2], score(way, int(size)).detach().numpy())
    print("done", flush=True)
