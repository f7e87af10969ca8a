app_name: runner
header: ""
footer: ""
template: |
  Finds which learning-rate schedule trains a model best, and whether the difference is real.

  runner schedule=triangular2 optimizer.momentum=0.9               one run
  runner model=rbm model.hidden=16                                 an RBM
  runner model.fn=my_module.fit                                    your own function
  runner -m schedule=linear,cosine 'seed=range(5)'                 a sweep, with a report
  runner task=preview schedule=one_cycle                           plot a schedule, without training
  runner task=range_test optimizer=adamw                           find a range of rates
  runner task=compare 'task.schedules=[linear,cosine]'             tune, test and give a verdict
  runner task=compare task.budget=25                               do that within 25 trainings, or 2h
  runner tune --score val_loss -- python train.py --lr {lr=3e-4}   find better settings than today's
  runner judge runs.csv --candidate opt --score loss               a verdict on runs that you already have
  runner extend outputs/DATE/TIME task.seeds=80                    add to a comparison
  runner predict outputs/DATE/TIME new.csv -o out.csv              predict with the leader
  runner ui                                                        start the MLflow UI
  runner resume outputs/DATE/TIME                                  finish what was interrupted
  runner ls                                                        list past commands
  runner report outputs/DATE/TIME                                  remake a report
  runner rm outputs/DATE/TIME                                      delete a folder and its MLflow runs

  `python -m runner` is the same. Each named command has a --help of its own.

  == Choices (group=choice) ==

  $APP_CONFIG_GROUPS
  == Settings (key=value); add a choice before --help to see its own ==

  $CONFIG
  Your own YAML files: --config-dir FOLDER. Hydra's other flags: --hydra-help.
