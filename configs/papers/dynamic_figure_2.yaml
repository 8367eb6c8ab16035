# Dynamic reweighting, Figure 2: the losses of misclassified and correct rows over training. The
# curves are in report.html.
#   python -m fairjax.main --config papers/dynamic_figure_2 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: 15 seconds on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_7
methods:
  - {name: dynamic, tune: {normalization: [class, dataset, batch]}}
  # Algorithm 1 as printed, which leaves the normalisation open.
  - name: dynamic
    label: literal
    warmup: 1
    history: 1
    smoothing: 0
    pace: null
    refresh: exact
    tune: {normalization: [none, dataset, batch]}
sweep: {}
