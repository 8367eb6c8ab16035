# Dynamic reweighting, Table 9: other ways to group the rows.
#   python -m fairjax.main --config papers/dynamic_table_9 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: four minutes on two CPU cores,
# once the features are cached.
extends: papers/dynamic_table_3
methods:
  - {name: erm, tune: {train.weight_decay: [0.0001, 0.001, 0.01]}}
  - {name: bpa, tune: {clusters: [2, 4, 8]}}
  - {name: bpa_dynamic, tune: {clusters: [2, 4, 8]}}
  - {name: random_groups, tune: {normalization: [class, dataset, batch]}}
  - {name: loss_groups, tune: {normalization: [class, dataset, batch]}}
  - {name: eo_groups, tune: {normalization: [class, dataset, batch]}}
  - {name: instance, tune: {normalization: [class, dataset, batch]}}
  - {name: dynamic_frozen, tune: {normalization: [class, dataset, batch]}}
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
  - name: dynamic_frozen
    label: literal_frozen
    warmup: 1
    history: 1
    smoothing: 0
    pace: null
    refresh: exact
    tune: {normalization: [none, dataset, batch]}
seeds: 3
sweep: {data.label: [Attractive, Arched_Eyebrows]}
