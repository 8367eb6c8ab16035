# Dynamic reweighting, Table 4: balanced accuracy on each target of CelebA.
#   python -m fairjax.main --config papers/dynamic_table_4 --workdir runs/celeba [--reduced]
# These are the runs of Table 3, on the same hardware: in its work directory nothing is trained
# again.
extends: papers/dynamic_table_3
