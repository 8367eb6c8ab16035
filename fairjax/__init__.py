"""Fairer classifiers by reweighting training rows."""

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """These take a second to import, which the commands should not pay."""
    if name in ("FairClassifier", "fairness_weights"):
        from fairjax import estimator

        return getattr(estimator, name)
    raise AttributeError(f"module 'fairjax' has no attribute {name!r}")
