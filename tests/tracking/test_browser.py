"""The printed links, in a real browser, on a local store and through a tracking server."""

import contextlib
import re

import pytest

from runner.tracking.views import all_runs_link
from tests.servers import Server, free_port

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def local_ui(project):
    project.environment["XDG_CACHE_HOME"] = str(project.path / "cache")
    with project.start("ui", "--port", port := free_port()) as process:
        try:
            assert any(line.startswith("http") for line in process.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@contextlib.contextmanager
def tracking_server(project):
    with Server(project.path, project.uri.replace("mlflow.db", "served.db")) as server:
        project.environment["MLFLOW_TRACKING_URI"] = server.uri
        yield server.uri


@pytest.mark.parametrize("serving", [local_ui, tracking_server])
def test_each_link_opens_on_its_answer(project, page, serving):
    def links(*arguments):
        found = re.findall(rf"({base}/\S+) \((.*)\)", project.run("train.steps=60", *arguments))
        return {what: link for link, what in found}

    def visit(link, *texts):
        page.goto("about:blank")
        page.goto(link)
        for text in texts:
            page.get_by_text(text).first.wait_for()

    def follow(name, *texts):
        visit(f"{base}/{page.get_by_role('link', name=name).first.get_attribute('href')}", *texts)

    with serving(project) as base:
        visit(links("optimizer.lr=1000")["the run"], "Diverged at step", "Failed")

        sweep = links("-m", "schedule=triangular2,linear", "optimizer.lr=0.001,0.1,1000")
        visit(sweep["the leaders' curves"], "The leaders", "4 matching runs")
        for name in ("lr", "train/loss", "val/loss"):
            assert page.get_by_role("heading", name=name, exact=True).first.bounding_box()["y"] < 600
        page.locator(".scatterlayer .js-line").first.wait_for()
        visit(sweep["every chart"], "4 matching runs")
        names = page.get_by_role("link", name=re.compile("lr=.*[01]$"))
        names.nth(3).wait_for()
        best = min(names.all(), key=lambda name: name.bounding_box()["y"])
        assert "lr=0.1" in best.inner_text()
        best.click()
        follow("The report of its study")
        page.frame_locator("iframe").get_by_text("Sweep of 6 trials").wait_for()
        visit(sweep["the result"])
        page.get_by_role("link", name="The report").click(trial=True)  # nothing lies over it
        follow("What diverged (2)", "2 matching runs")
        visit(all_runs_link(base, "1"), "8 matching runs", "triangular2 vs linear, lr: a sweep on digits")
        (rows := page.locator(".ag-center-cols-container .ag-row")).nth(1).wait_for()
        assert rows.count() == 2  # the trials are folded under it

        if serving is tracking_server:
            return

        links("task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3")
        visit(base)  # as someone with no link
        page.get_by_role("link", name="runner", exact=True).click()
        follow("all studies", "2 matching runs")
        follow("linear vs constant on digits", "at a peak rate of")
        result = page.url
        follow("Curves on one seed and split", "2 matching runs")
        visit(result)
        follow("The leader's model", "Register model", "Model schema")
