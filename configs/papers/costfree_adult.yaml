# The Adult run that CostFree's authors publish: equal opportunity, beta 0.5, gamma 0.2.
#   python -m fairjax.main --config papers/costfree_adult [--reduced]
# Takes seconds on two CPU cores. Expect a test accuracy of 0.8260, a dp_gap of 0.1656 and a tpr_gap
# of 0.0027 in results.csv, and a removed weight of 249.7 in the run's search.csv.
data:
  name: adult
  sensitive: [sex]
  sensitive_as_input: true
  split: official
  incomplete: drop
  standardize: all
model: linear
train: {refit_head: true, head_l2: 2.2622, head_intercept: false}
methods:
  - {name: erm}
  - {name: costfree, target: eop, beta: 0.5, gamma: 0.2}
seeds: 1  # Neither the split nor the fit is random.
reduced: {seeds: 1}  # It is small already.
