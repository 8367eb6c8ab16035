# ERM and dynamic reweighting beside the two recommended methods, on COMPAS by race and by sex.
#   python -m fairjax.main --config compas
data: {name: compas, sensitive: [race, sex]}
methods:
  - {name: erm}
  - {name: dynamic}
  - {name: dynamic_budget}
  - {name: iffair_iterated}
seeds: 10
