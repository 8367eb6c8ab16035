# Dynamic reweighting, Table 3: means over 32 targets of CelebA, by sex.
#   python -m fairjax.main --config papers/dynamic_table_3 --workdir runs/celeba [--reduced]
# Full scale is meant for one GPU, and has not been run. Reduced: 12 minutes on two CPU cores, once
# the features are cached.
extends: papers/dynamic_table_7
data: {name: celeba, label: Blond_Hair, sensitive: [Male]}
methods:
  - {name: erm, tune: {train.weight_decay: [0.0001, 0.001, 0.01]}}
  - {name: group_dro, tune: {eta: [0.001, 0.01, 0.1]}}
  - {name: jtt, tune: {upweight: [2, 5, 20]}}
  - {name: lff, improved: true, tune: {q: [0.3, 0.5, 0.7]}}
  - {name: dfa, tune: {lambda_dis: [0.1, 1, 10]}}
  - {name: bpa, tune: {clusters: [2, 4, 8]}}
  - {name: dynamic, tune: {normalization: [class, dataset, batch]}}
  # Algorithm 1 as printed, which leaves the normalisation open.
  - name: dynamic
    label: literal
    warmup: 1
    history: 1
    smoothing: 0
    pace: null
    refresh: exact
    tune: {normalization: [none, dataset, batch]}
seeds: 1
sweep:
  data.label: [
    Arched_Eyebrows, Bags_Under_Eyes, Bangs, Big_Lips, Big_Nose, Blond_Hair, Blurry, Brown_Hair,
    Bushy_Eyebrows, Chubby, Double_Chin, Gray_Hair, Heavy_Makeup, Narrow_Eyes, No_Beard, Oval_Face,
    Pale_Skin, Pointy_Nose, Receding_Hairline, Straight_Hair, Wavy_Hair, Wearing_Hat,
    Wearing_Earrings, Wearing_Lipstick, Wearing_Necklace, Young, Attractive, High_Cheekbones,
    Black_Hair, Mouth_Slightly_Open, Eyeglasses, Smiling
  ]
