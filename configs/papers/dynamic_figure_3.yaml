# Dynamic reweighting, Figure 3: mean weights of majority and minority groups. The plot is in
# report.html.
#   python -m fairjax.main --config papers/dynamic_figure_3 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: 80 seconds on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_3
methods:
  - {name: lff, improved: true, tune: {q: [0.3, 0.5, 0.7]}}
  - {name: bpa, tune: {clusters: [2, 4, 8]}}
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
seeds: 3
sweep: {data.label: [Attractive, Wearing_Earrings, Chubby, Brown_Hair]}
