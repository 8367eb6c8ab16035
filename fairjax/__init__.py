"""Fairer classifiers by reweighting training rows."""

import gc

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """These take a second to import, which the commands should not pay."""
    if name in ("FairClassifier", "fairness_weights"):
        # A fifth of that would go on looking for garbage among objects that are all to stay.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            from fairjax import estimator
        finally:
            if was_collecting:
                gc.enable()
        return getattr(estimator, name)
    raise AttributeError(f"module 'fairjax' has no attribute {name!r}")
