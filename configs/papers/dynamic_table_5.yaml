# Dynamic reweighting, Table 5: eo_mean and accuracy_std on each target of CelebA.
#   python -m fairjax.main --config papers/dynamic_table_5 --workdir runs/celeba [--reduced]
# These are the runs of Table 3, on the same hardware: in its work directory nothing is trained
# again.
extends: papers/dynamic_table_3
