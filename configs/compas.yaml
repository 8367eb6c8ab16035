# ERM and dynamic reweighting on COMPAS, by race and by sex.
#   python -m fairjax.main --config compas
data: {name: compas, sensitive: [race, sex]}
methods:
  - {name: erm}
  - {name: dynamic}
seeds: 10
