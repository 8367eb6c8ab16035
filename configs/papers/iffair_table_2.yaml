# IFFair, Table 2: the gaps of logistic regression, beside 13 baselines.
#   python -m fairjax.main --config papers/iffair_table_2 [--reduced]
# On two CPU cores: reduced, about five minutes; in full, an estimated fifteen.
# Downloads three small files unless FAIRJAX_DATA_DIR has them. If you have the MEPS file, add meps.
data: {name: adult, sensitive_as_input: true}
model: linear
train: {refit_head: true, threshold: 0.5}
# IFFair tries 22 or 30 weightings on the validation rows. A baseline that has options tries about
# as many: see docs/baselines.md.
methods:
  - erm
  - iffair_uniform
  - iffair_diverse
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
    warmup_steps: 50  # German has only 150 steps.
    train: {refit_head: false, selection: smallest_gap}
    tune: {adversary_rate: [0.01, 1], train.learning_rate: [0.001, 0.01]}
seeds: 10
sweep: {data.name: [adult, compas, german, bank, law_school, communities]}
reduced: {seeds: 3}
