# Dynamic reweighting, Table 10: wrong training labels on UTKFace.
#   python -m fairjax.main --config papers/dynamic_table_10 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: a minute on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_7
methods:
  - {name: erm, tune: {train.weight_decay: [0.0001, 0.001, 0.01]}}
  - {name: instance, tune: {normalization: [class, dataset, batch]}}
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
sweep: {data.label_noise: [0, 0.1, 0.2]}
