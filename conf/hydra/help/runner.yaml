app_name: runner
header: ""
footer: ""
template: |
  Finds which learning-rate schedule trains a model best, and whether the difference is real.

  python -m runner schedule=triangular2 optimizer.momentum=0.9      one run
  python -m runner model=rbm model.hidden=16                        an RBM
  python -m runner -m schedule=linear,cosine 'seed=range(5)'        a sweep, with a report
  python -m runner task=preview schedule=one_cycle                  plot a schedule, without training
  python -m runner task=range_test optimizer=adamw                  find a range of rates
  python -m runner task=compare 'task.schedules=[linear,cosine]'    tune, test and give a verdict
  python -m runner model=function model.fn=my_module.fit            your own model
  python -m runner task=compare task.budget=25                      do that within 25 trainings, or 2h
  python -m runner extend outputs/DATE/TIME task.seeds=80           add to a comparison
  python -m runner predict outputs/DATE/TIME new.csv -o out.csv     predict with the leader
  python -m runner judge runs.csv --candidate opt --score loss      a verdict on runs that you already have
  python -m runner ui                                               start the MLflow UI
  python -m runner resume outputs/DATE/TIME                         finish what was interrupted
  python -m runner ls                                               list past commands
  python -m runner report outputs/DATE/TIME                         remake a report
  python -m runner rm outputs/DATE/TIME                             delete a folder and its MLflow runs

  == Choices (group=choice) ==

  $APP_CONFIG_GROUPS
  == Settings (key=value); add a choice before --help to see its own ==

  $CONFIG
  Your own YAML files: --config-dir FOLDER. Hydra's other flags: --hydra-help.
