# Dynamic reweighting, Table 12: species on Cat and Dog, by colour.
#   python -m fairjax.main --config papers/dynamic_table_12 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: 40 seconds on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_7
data: {name: catdog, label: species, sensitive: [color]}
sweep: {}
