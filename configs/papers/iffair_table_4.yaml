# IFFair, Table 4: gaps and utility with two ReLU layers, beside the baselines that can train them.
#   python -m fairjax.main --config papers/iffair_table_4 [--reduced]
# On two CPU cores: reduced, about two minutes; in full, an estimated six.
# The paper's text names only IPW-SY among this table's baselines, so the list is ours.
extends: papers/iffair_table_2
model: {name: mlp, hidden: [64, 64]}
methods:
  - erm
  - iffair_diverse
  - suppression
  - ipw_s
  - ipw_sy
  - {name: costfree, label: costfree_dp, target: dp}
  - {name: costfree, label: costfree_eop, target: eop}
  - &label_bias {name: label_bias, label: label_bias_dp, constraint: dp, rounds: 30, train: {selection: smallest_gap}}
  - {<<: *label_bias, label: label_bias_eop, constraint: eop}
  - {<<: *label_bias, label: label_bias_eo, constraint: eo}
  - name: arl
    warmup_steps: 50  # German has only 150 steps.
    train: {refit_head: false, selection: smallest_gap}
    tune: {adversary_rate: [0.01, 1], train.learning_rate: [0.001, 0.01]}
