# ERM and dynamic reweighting on digits whose colour gives the class away in 95% of training images.
#   python -m fairjax.main --config colored_digits
# Over these five seeds eo_sum falls from about 69 to 40, but on seed 0 hardly at all: see
# docs/results.md.
data: {name: colored_digits, image_size: 8}
model: {name: cnn}
train: {epochs: 60, learning_rate: 0.003}
methods: [erm, dynamic]
seeds: 5
