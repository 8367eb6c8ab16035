# ERM and dynamic reweighting on Adult, by sex.
#   python -m fairjax.main --config adult
data: {name: adult, sensitive: [sex]}
methods:
  - {name: erm}
  - {name: dynamic}
seeds: 10
