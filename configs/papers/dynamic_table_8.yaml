# Dynamic reweighting, Table 8: from two groups by loss to a group for each row.
#   python -m fairjax.main --config papers/dynamic_table_8 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: 50 seconds on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_3
data: {label: Arched_Eyebrows}
methods:
  - {name: erm, tune: {train.weight_decay: [0.0001, 0.001, 0.01]}}
  - {name: loss_groups, sweep: {groups: [2, 4, 8]}, tune: {normalization: [class, dataset, batch]}}
  - {name: instance, tune: {normalization: [class, dataset, batch]}}
seeds: 3
sweep: {}
