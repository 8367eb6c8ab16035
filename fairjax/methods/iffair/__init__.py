"""Methods that reweight training rows by their influence on a gap between groups.

IFFair is from Yang, Zhang, Zhang, Wang and Zhang, "IFFair: Influence Function-driven Sample
Reweighting for Fair Classification", arXiv 2512.07249. docs/iffair.md says which parts follow its
text, and which are reconstructed.
"""

from fairjax.methods.iffair import costfree, diverse, iterated, uniform

__all__ = ["costfree", "diverse", "iterated", "uniform"]
