# Dynamic reweighting, Table 1: COMPAS by race.
#   python -m fairjax.main --config papers/dynamic_table_1 [--reduced]
# On two CPU cores: about two minutes, or reduced about one.
data: {name: compas, sensitive: [race]}
# Every method chooses among three candidates, and its epoch, by the same rule.
methods:
  - {name: erm, tune: {train.weight_decay: [0, 0.0001, 0.01]}}
  - {name: focal, tune: {gamma: [0.5, 2, 5]}}
  - {name: adaboost, tune: {rounds: [20, 50, 200]}}
  - {name: grownet, tune: {stages: [3, 5, 15]}}
  - {name: chi2_dro, tune: {alpha: [0.3, 0.5, 0.8]}}
  - {name: arl, tune: {adversary_rate: [0.001, 0.1, 2]}}
  - {name: fairrf, related: [age, priors_count], tune: {eta: [0.1, 0.3, 1]}}
  - {name: distillation, tune: {temperature: [1, 3, 10]}}
  - {name: dynamic, tune: {pace: [2, 4, 8]}}
  # Algorithm 1 as printed, which leaves the normalisation open.
  - name: dynamic
    label: literal
    warmup: 1
    history: 1
    smoothing: 0
    pace: null
    refresh: exact
    tune: {normalization: [none, dataset, batch]}
seeds: 10
sweep:
  data.sensitive_as_input: [false, true]
  train.selection: [cell_balanced_accuracy, smallest_gap]  # The first is the paper's.
reduced: {seeds: 2}
