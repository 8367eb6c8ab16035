# ERM and dynamic reweighting on digits whose colour gives the class away in 95% of training images.
#   python -m fairjax.main --config colored_digits
data: {name: colored_digits}
model: {name: cnn}
methods: [erm, dynamic]
seeds: 3
