import numpy as np
import pandas as pd

PERSON = "Quillfeather"


def decided(rows=800):
    """Outcomes, and a model's scores and decisions, which favour men. Everyone has a name."""
    rng = np.random.default_rng(0)
    sex, y = rng.choice(["f", "m"], rows), rng.integers(2, size=rows)
    score = 1 / (1 + np.exp(1 - 1.5 * y - 0.6 * (sex == "m") + rng.normal(size=rows)))
    return pd.DataFrame(
        {
            "name": [f"{PERSON} {number}" for number in range(rows)],
            "sex": sex,
            "race": rng.choice(["a", "b", "c"], rows, p=[0.6, 0.3, 0.1]),
            "age": rng.integers(18, 80, rows),
            "y": y,
            "score": score,
            "prediction": 1 * (score >= 0.5),
        }
    )
