# IFFair, Figure 1: the trade-off along lambda_f, on COMPAS with the network, beside every baseline.
#   python -m fairjax.main --config papers/iffair_figure_1 [--reduced]
# On two CPU cores: about a minute, or reduced half of one. report.html has the twelve panels.
extends: papers/iffair_table_4
data: {name: compas, sensitive: [race], sensitive_as_input: true}
sweep: {}
methods:
  - erm
  - name: iffair_diverse
    lambda_u: 0.8  # The most accurate on the validation rows of seeds 100 to 109.
    tau: 1  # No point is refused for its utility. One that is no fairer gives the unweighted model.
    sweep: {lambda_f: [1, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.5]}
  - suppression
  - ipw_s
  - ipw_sy
  - &bayes
    name: modified_nb
    train: &fairest {selection: smallest_gap}
    tune: {bins: [2, 3, 5, 10, 20], smoothing: [0.1, 1, 10, 100]}
  - {<<: *bayes, name: two_nb}
  - {name: latent_nb, train: *fairest, tune: {bins: [2, 3, 5, 10, 20], rounds: [2, 5, 20, 200]}}
  - name: fairmap
    train: *fairest
    tune: {epsilon: [0.02, 0.05, 0.1, 0.2, 0.4], inputs: [3, 4], steps: [2, 3]}
  - {name: costfree, label: costfree_dp, target: dp}
  - {name: costfree, label: costfree_eop, target: eop}
  - &label_bias {name: label_bias, label: label_bias_dp, constraint: dp, rounds: 30, train: *fairest}
  - {<<: *label_bias, label: label_bias_eop, constraint: eop}
  - {<<: *label_bias, label: label_bias_eo, constraint: eo}
  - name: arl
    train: {refit_head: false, selection: smallest_gap}
    tune: {adversary_rate: [0.01, 1], train.learning_rate: [0.001, 0.01]}
