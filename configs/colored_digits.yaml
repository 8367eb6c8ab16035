# ERM and dynamic reweighting on digits whose colour gives the class away in 95% of training images.
#   python -m fairjax.main --config colored_digits
data: {name: colored_digits, image_size: 8}
model: {name: cnn}
train: {epochs: 60, learning_rate: 0.003}
methods: [erm, dynamic]
seeds: 5
