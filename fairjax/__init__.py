"""Fairer classifiers by reweighting training rows."""

__version__ = "0.1.0"
