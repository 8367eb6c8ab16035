"""The three classifiers of Calders and Verwer, "Three naive Bayes approaches for
discrimination-free classification", Data Mining and Knowledge Discovery, 2010.
"""

from fairjax.methods.naive_bayes import balanced, latent  # noqa: F401
