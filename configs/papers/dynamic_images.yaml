# Dynamic reweighting on UTKFace and on Cat and Dog, at a scale that suits a CPU.
#   python -m fairjax.main --config papers/dynamic_images [--reduced]
# Each of its 18 runs takes about six minutes of one core. docs/images.md says which files it
# needs, and docs/results.md has the figures to expect. Reduced: 10 seconds on two CPU cores, once
# the features are cached.
data: {name: utkface, image_size: 64}
model: {name: resnet18, width: 0.5}
train: {epochs: 20}
methods:
  - {name: erm}
  - {name: dynamic}
  - {name: dynamic, label: literal, warmup: 1, smoothing: 0, normalization: batch, refresh: exact}
seeds: 3
sweep: {data.name: [utkface, catdog]}
reduced:
  data: {frozen: true, image_size: 128}
  model: {name: linear}
