"""The established ways to equalize odds, around scikit-learn's logistic regression.

Each takes one seed's splits, and returns a function from rows to decisions. All of them see more
than `iffair_iterated` does: the groups of the training rows, or those of the rows to predict.
"""

import numpy as np
from fairlearn import postprocessing, reductions
from sklearn.linear_model import LogisticRegression


def inputs_of(splits, rows):
    """What the first layer of fairjax's models sees."""
    raw = np.asarray(splits.features, np.float64)[rows.positions]
    return np.nan_to_num((raw - splits.scaling.shift) * splits.scaling.scale)


def regression():
    """The same model as fairjax's `linear`, with the same penalty."""
    return LogisticRegression(solver="newton-cholesky")


def exponentiated_gradient(splits, bound=0.01):
    """Agarwal et al., 2018. It predicts by a random draw among several models."""
    train, constraint = splits.train, reductions.EqualizedOdds(difference_bound=bound)
    model = reductions.ExponentiatedGradient(regression(), constraint)
    model.fit(inputs_of(splits, train), train.labels, sensitive_features=train.groups.codes)
    return lambda rows: model.predict(inputs_of(splits, rows), random_state=0)


def threshold_optimizer(splits):
    """Hardt et al., 2016: random thresholds for each group, here set on the validation rows."""
    train, validation = splits.train, splits.validation
    model = postprocessing.ThresholdOptimizer(
        estimator=regression().fit(inputs_of(splits, train), train.labels),
        constraints="equalized_odds",
        prefit=True,
        predict_method="predict_proba",
    )
    groups = validation.groups.codes
    model.fit(inputs_of(splits, validation), validation.labels, sensitive_features=groups)
    return lambda rows: model.predict(
        inputs_of(splits, rows), sensitive_features=rows.groups.codes, random_state=0
    )


def reweighing(splits):
    """Kamiran and Calders, 2012: a row weighs P(group) P(class) / P(group, class)."""
    train = splits.train
    codes = (train.groups.codes, train.labels, train.cells(splits.num_classes))
    group, label, cell = (np.bincount(of)[of] / len(of) for of in codes)
    model = regression().fit(inputs_of(splits, train), train.labels, group * label / cell)
    return lambda rows: model.predict(inputs_of(splits, rows))
