# IFFair with logistic regression, as in Tables 2 and 3 of its paper.
#   python -m fairjax.main --config papers/iffair_logistic
# It takes about half a minute on two cores. docs/results.md has the figures to expect.
# Downloads three small files unless FAIRJAX_DATA_DIR has them. If you have the MEPS file, add meps.
data: {name: adult, sensitive_as_input: true}
model: linear
train: {refit_head: true, threshold: 0.5}
methods: [erm, iffair_uniform, iffair_diverse, costfree]
seeds: 10
sweep: {data.name: [adult, compas, german, bank, law_school, communities]}
