# ERM and dynamic reweighting on your own CSV, Parquet or Excel file.
#   python -m fairjax.main --config table --config.data.path=loans.csv \
#       --config.data.label=defaulted --config.data.sensitive=sex
data: {name: table}
methods:
  - {name: erm}
  - {name: dynamic}
seeds: 5
