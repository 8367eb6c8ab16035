# Dynamic reweighting, Table 7: race on UTKFace, by gender, at three imbalances.
#   python -m fairjax.main --config papers/dynamic_table_7 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: two minutes on two CPU cores, once
# the features are cached.
data: {name: utkface, label: race, sensitive: [gender], image_size: 224}
model: {name: resnet18}
train:
  epochs: 30
  batch_size: 256
  learning_rate: 0.0001
  weight_decay: 0.01  # As in BPA, on which the paper builds.
  threshold: 0.5
  selection: cell_balanced_accuracy
# Every method chooses among three candidates, and its epoch, by the paper's rule.
methods:
  - {name: erm, tune: {train.weight_decay: [0.0001, 0.001, 0.01]}}
  - {name: lff, improved: true, tune: {q: [0.3, 0.5, 0.7]}}
  - {name: dfa, tune: {lambda_dis: [0.1, 1, 10]}}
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
sweep: {data.gamma: [2, 3, 4]}
reduced:
  data: {frozen: true, image_size: 128}
  model: {name: mlp, hidden: [64]}
  train: {epochs: 20, learning_rate: 0.001}
