"""Other people's things in a store, and random sequences of our commands that must leave them alone."""

import random
import shutil

import sqlalchemy

from runner.records.made import Made
from runner.tracking.labels import DESCRIPTION
from runner.tracking.views import VIEW_TAG

TINY = ["train.steps=8", "executor.workers=1"]
SWEEP = ["-m", "optimizer.lr=0.1,1e9", *TINY]
COMPARISON = ["task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3", *TINY]


def engine(uri):
    return sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)


def dump(uri):
    """Each table's columns and rows."""
    with engine(uri).connect() as connection:
        names = sqlalchemy.inspect(connection).get_table_names()
        results = {name: connection.exec_driver_sql(f"SELECT * FROM {name}") for name in names}
        return {name: (list(result.keys()), sorted(map(repr, result))) for name, result in results.items()}


def make_older_store(uri):
    """As an earlier MLflow left it, some tables short of today's."""
    from alembic import command
    from mlflow.store.db.utils import InitialBase, _get_alembic_config

    InitialBase.metadata.create_all(older := engine(uri))
    with older.begin() as connection:
        (config := _get_alembic_config(uri)).attributes["connection"] = connection
        command.upgrade(config, "+12")


def assert_an_older_store_is_left_alone(project, uri):
    make_older_store(uri)
    before = dump(uri)
    assert "older schema" in project.run(*TINY, f"tracking.uri={uri}", status=2)
    assert not list(project.path.glob("outputs/*/*/plan.json"))
    project.quick(*TINY)
    Made(project.latest).add_run("0" * 32)
    assert "older schema" in project.run("resume", project.latest, "--tracking-uri", uri, status=2)
    assert "older schema" in project.run("ui", "--tracking-uri", uri, status=2)
    assert "older schema" in project.run("rm", "--yes", project.latest, "--tracking-uri", uri, status=1)
    assert dump(uri) == before


def copy_run(client, run, status="FINISHED"):
    """With the same tags, and even the same start."""
    copy = client.create_run(run.info.experiment_id, run.info.start_time, run.data.tags).info.run_id
    client.update_run(copy, status)
    return copy


class Others:
    """People who share the store. All that they make or write is kept here, to be found again."""

    def __init__(self, project, chance):
        self.project, self.client, self.chance = project, project.client, chance
        self.ids = set()  # of their runs and models, and the names of their experiments
        self.rows, self.files = {}, {}
        self.tags = {}  # that they wrote on our runs, under (run, key)
        self.experiment_tags = {}

    @property
    def experiment(self):
        return self.client.get_experiment_by_name("runner")

    def act(self):
        for deed in self.chance.sample([self.add_experiment, self.add_run, self.copy, self.annotate, self.describe], 3):
            deed()
        self.rows = self.their_rows()

    def add_experiment(self, *, deleted=None):
        name = f"theirs-{self.chance.random()}"
        experiment_id = self.client.create_experiment(name, (self.project.path / name).as_uri())
        self.ids.add(name)
        self.fill(self.client.create_run(experiment_id).info.run_id)
        self.ids.add(model_id := self.client.create_logged_model(experiment_id).model_id)
        self.client.delete_logged_model(model_id)
        if deleted or self.chance.random() < 0.5:
            self.client.delete_experiment(experiment_id)

    def add_run(self):
        self.fill(run_id := self.client.create_run(self.experiment.experiment_id).info.run_id)
        if self.chance.random() < 0.5:
            self.client.delete_run(run_id)

    def copy(self):
        for run in self.some_of_ours():
            self.fill(copy_run(self.client, run, self.chance.choice(["RUNNING", "FINISHED"])))

    def annotate(self):
        for run in self.some_of_ours():
            key = self.chance.choice([DESCRIPTION, DESCRIPTION, "mlflow.runName", "leader", "outcome", "owner"])
            self.client.set_tag(run.info.run_id, key, text := f"Ann's {self.chance.random()}")
            self.tags[run.info.run_id, key] = text

    def describe(self):
        views = [key for key in sorted(self.experiment.tags) if key.startswith(VIEW_TAG)]
        key = self.chance.choice([DESCRIPTION, f"{VIEW_TAG}ann", *views])
        self.experiment_tags[key] = self.experiment.tags.get(key, "").replace("Active", "Deleted") + " "
        self.client.set_experiment_tag(self.experiment.experiment_id, key, self.experiment_tags[key])

    def some_of_ours(self):
        runs = [run for run in self.project.runs() if run.info.run_id not in self.ids]
        studies = [run for run in runs if "study" in run.data.tags]
        return [*self.chance.sample(studies, min(len(studies), 1)), *self.chance.sample(runs, min(len(runs), 1))]

    def fill(self, run_id):
        self.ids.add(run_id)
        self.client.log_metric(run_id, "loss", self.chance.random())
        self.client.log_text(run_id, text := str(self.chance.random()), "report.html")
        self.files[self.client.download_artifacts(run_id, "report.html")] = text

    def their_rows(self):
        """Of every table, with its columns, so that a change of schema shows too."""
        tables = dump(self.project.uri).items()
        return {name: (columns, [row for row in rows if self.is_theirs(row)]) for name, (columns, rows) in tables}

    def is_theirs(self, row):
        return not self.ids.isdisjoint(row.split("'"))

    def assert_unchanged(self):
        assert self.their_rows() == self.rows
        for path, text in self.files.items():
            assert (self.project.path / path).read_text() == text
        ours = {run.info.run_id: run for run in self.project.runs()}
        for (run_id, key), text in self.tags.items():
            assert run_id not in ours or ours[run_id].data.tags[key] == text
        assert self.experiment_tags.items() <= self.experiment.tags.items()


class Commands:
    """Ours. It keeps track of which folder each run was made for."""

    def __init__(self, project, chance, others):
        self.project, self.chance, self.others = project, chance, others
        self.runs = {}  # under the folder that they were made for, wherever that now is
        self.comparisons = set()

    def ours(self):
        return {run.info.run_id for run in self.project.runs()} - self.others.ids

    def run(self, folder, *arguments):
        before = self.ours()
        self.project.run(*arguments)
        self.runs.setdefault(folder or self.project.latest, set()).update(self.ours() - before)

    def begin(self, arguments=None):
        arguments = arguments or self.chance.choice([TINY, SWEEP, COMPARISON])
        self.run(None, *arguments, f"tracking.uri={self.project.uri}")
        if arguments is COMPARISON:
            self.comparisons.add(self.project.latest)

    def resume(self, folder):
        self.run(folder, "resume", folder)

    def report(self, folder):
        self.run(folder, "report", folder)

    def extend(self, folder):
        self.run(folder, "extend" if folder in self.comparisons else "resume", folder)

    def copy(self, folder):
        copy = shutil.copytree(folder, self.project.path / f"copy-{self.chance.random()}")
        self.runs[copy] = set()
        if folder in self.comparisons:
            self.comparisons.add(copy)
        return copy

    def move(self, folder):
        moved = folder.rename(self.project.path / f"moved-{self.chance.random()}")
        self.runs[moved] = self.runs.pop(folder)
        if folder in self.comparisons:
            self.comparisons.add(moved)
        return moved

    def rm(self, folder):
        self.project.run("rm", "--yes", folder)
        del self.runs[folder]

    def act(self):
        """On a folder, on a new copy of it, or on it once it has been moved."""
        if not self.runs or self.chance.random() < 0.2:
            return self.begin()
        folder = self.chance.choice(list(self.runs))
        folder = self.chance.choice([self.copy, self.move, lambda same: same])(folder)
        return self.chance.choice([self.resume, self.extend, self.extend, self.report, self.rm])(folder)


def assert_others_are_left_alone(project, seed, steps=8):
    chance = random.Random(seed)
    others = Others(project, chance)
    commands = Commands(project, chance, others)
    commands.begin(COMPARISON)
    others.add_experiment(deleted=True)
    for step in range(steps):
        others.act()
        if step < steps - 1 or not commands.runs:
            commands.act()
        else:
            commands.rm(next(iter(commands.runs)))
        others.assert_unchanged()
        assert commands.ours() == set().union(*commands.runs.values())
