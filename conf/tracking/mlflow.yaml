# Every run is mirrored to MLflow, in the store that tracking.uri names. This is the default.
#   python -m runner tracking=mlflow tracking.experiment=mine
enabled: true
