# ERM and dynamic reweighting in Tables 1 and 2 of the dynamic reweighting paper.
#   python -m fairjax.main --config papers/dynamic_compas [--reduced]
# On two CPU cores: reduced, 10 seconds. docs/results.md sets the output beside the paper's figures.
data: {name: compas, sensitive: [race, sex]}
methods:
  - {name: erm}
  - {name: dynamic}
  # Algorithm 1 as printed, selected as in the paper.
  - &literal
    name: dynamic
    label: literal
    warmup: 1
    smoothing: 0
    pace: null
    normalization: none
    train: {selection: cell_balanced_accuracy}
  # The same with weights divided by their batch mean, as in the code that the paper builds on.
  - {<<: *literal, label: literal_batch, normalization: batch}
  - {<<: *literal, label: literal_batch_last, normalization: batch, train: {selection: last}}
  - {<<: *literal, label: literal_batch_gap, normalization: batch, train: {selection: smallest_gap}}
seeds: 10
sweep: {data.sensitive_as_input: [false, true]}
reduced: {seeds: 2}
