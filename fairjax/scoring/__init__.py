"""Puts a finished run's model to use: finds it, exports it, and scores files with it."""
