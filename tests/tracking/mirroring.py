"""The writer's work, done in this process."""

from runner.records.made import Made
from runner.study.plan import Plan
from runner.tracking.client import Client
from runner.tracking.purge import purge
from runner.tracking.study_mirror import StudyMirror
from runner.tracking.tables import Tables

KINDS = ["tables", "client"]


def both(uri):
    client = Client(uri, "runner")
    tables = Tables.open(uri, "runner")
    assert tables, "this MLflow's schema should be recognised"
    return tables, client


def mirror_of(project, root, kind="tables"):
    return StudyMirror(both(project.uri)[KINDS.index(kind)], root, Plan.load(root).outline)


def deliver(study):
    while study.advance(closing=True):
        pass
    list(study.closing_batches())
    return study


def remove(project, root):
    return purge(project.uri, Made(root))
