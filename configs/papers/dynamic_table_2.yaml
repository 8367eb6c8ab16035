# Dynamic reweighting, Table 2: COMPAS by sex.
#   python -m fairjax.main --config papers/dynamic_table_2 [--reduced]
# On two CPU cores: about two minutes, or reduced about one.
extends: papers/dynamic_table_1
data: {sensitive: [sex]}
