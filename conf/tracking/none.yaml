# Only the folder is written, and MLflow is never imported. `resume DIR --tracking-uri URI` delivers it later.
#   python -m runner tracking=none
enabled: false
