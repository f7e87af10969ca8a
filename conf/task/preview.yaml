# Writes schedule.png and schedule.csv, without training or MLflow.
#   python -m runner task=preview schedule=one_cycle
_target_: runner.tasks.Preview
