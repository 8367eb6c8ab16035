# IFFair, Table 3: the accuracy, F1 and AUC of the models of Table 2.
#   python -m fairjax.main --config papers/iffair_table_3 [--reduced]
# On two CPU cores: reduced, about five minutes; in full, an estimated fifteen.
# The runs are Table 2's: with its --workdir, nothing is trained again.
extends: papers/iffair_table_2
