import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier

from fairjax.engine.predictor import log_probabilities
from fairjax.influence import SolveError
from tests.helpers import config_for, fitted, loans, standardized


@pytest.mark.parametrize("classes", [2, 3])
def test_the_saved_stumps_give_the_probabilities_of_scikit_learn(tmp_path, classes):
    frame = loans(classes=classes)
    frame.loc[::7, "debt"] = np.nan
    config = config_for(tmp_path, frame, methods=[{"name": "adaboost", "rounds": 12}])
    fit, trainer, splits = fitted(config)
    oracle = AdaBoostClassifier(n_estimators=12, random_state=0)
    oracle.fit(standardized(splits, splits.train), splits.train.labels)
    np.testing.assert_allclose(
        np.exp(log_probabilities(trainer.score(fit.predictor, splits.validation))),
        oracle.predict_proba(standardized(splits, splits.validation)),
        atol=1e-6,
    )


def test_inputs_that_say_nothing_stop_the_run(tmp_path):
    frame = loans(64)[["debt", "sex"]].assign(debt=1, y=[0, 1] * 32)
    with pytest.raises(SolveError, match="better than chance"):
        fitted(config_for(tmp_path, frame, {"split": [0.5, 0.25, 0.25]}, methods=["adaboost"]))
