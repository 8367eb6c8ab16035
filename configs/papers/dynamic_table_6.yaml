# Dynamic reweighting, Table 6: age on UTKFace, by gender, at three imbalances.
#   python -m fairjax.main --config papers/dynamic_table_6 [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: a minute and a half on two CPU
# cores, once the features are cached.
extends: papers/dynamic_table_7
data: {label: age}
