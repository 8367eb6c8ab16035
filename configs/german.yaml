# ERM and dynamic reweighting on German credit, by sex.
#   python -m fairjax.main --config german
data: {name: german, sensitive: [sex]}
methods:
  - {name: erm}
  - {name: dynamic}
seeds: 10
