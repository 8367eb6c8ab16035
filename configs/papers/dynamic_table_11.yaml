# Dynamic reweighting, Table 11: a share of the training rows has a sensitive label.
#   python -m fairjax.main --config papers/dynamic_table_11 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: 40 seconds on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_3
# The paper names no target. Its row without labels equals its figures for this one.
data: {label: Big_Nose}
methods:
  - {name: erm, tune: {train.weight_decay: [0.0001, 0.001, 0.01]}}
  - {name: group_dro, tune: {eta: [0.001, 0.01, 0.1]}}
  - name: semi_supervised
    sweep: {labelled: [0.5, 0.25, 0.1, 0]}
    tune: {normalization: [class, dataset, batch]}
seeds: 3
sweep: {}
