"""The printed links, in a real browser, on a local store and through a tracking server."""

import contextlib
import re

import pytest
from matplotlib.colors import to_hex

import runner
from tests.servers import Server
from tests.tracking.browser import SWEEP, drawn_colors, link_of, local_ui

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def tracking_server(project):
    with Server(project.path, project.uri.replace("mlflow.db", "served.db")) as server:
        project.environment["MLFLOW_TRACKING_URI"] = server.uri
        yield server.uri


def colors_in_the_report(folder):
    """By the legend of its figure of curves, under the names that MLflow shows."""
    legend = runner.results(folder).figures["curves"].legends[0]
    return {
        text.get_text().replace("schedule=", "").replace("optimizer.", ""): to_hex(line.get_color())
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
    }


@pytest.mark.parametrize("serving", [local_ui, tracking_server])
def test_each_link_opens_on_its_answer(project, page, serving):
    def visit(link, *texts):
        page.goto("about:blank")
        page.goto(link)
        for text in texts:
            page.get_by_text(text).first.wait_for()

    def follow(name, *texts):
        visit(f"{base}/{page.get_by_role('link', name=name).first.get_attribute('href')}", *texts)

    with serving(project) as base:
        visit(link_of(project, *SWEEP[:2], f"{SWEEP[2]},1e5", "train.steps=200"), "6 matching runs")
        wanted = colors_in_the_report(project.latest)
        assert len(set(wanted.values())) == 6
        assert drawn_colors(page, charts=3, runs=6) == [wanted] * 3
        for name in ("lr", "train/loss", "val/loss"):
            assert page.get_by_role("heading", name=name, exact=True).first.bounding_box()["y"] < 600

        follow("cosine lr=0.1", "Completed 200 steps")
        follow("Its study")
        result = page.url
        page.get_by_role("link", name="The report").click(trial=True)  # nothing lies over it
        follow("What diverged (3)", "3 matching runs", "diverged at step")
        visit(result)
        follow("The report")
        page.frame_locator("iframe").get_by_text("Sweep of 9 trials").wait_for()
        if serving is tracking_server:
            return

        visit(link_of(project, "optimizer.lr=1000", "train.steps=60"), "Diverged at step", "Failed")
        comparison = ["task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3"]
        visit(link_of(project, *comparison, "train.steps=60"), "2 matching runs")
        assert len(set(drawn_colors(page, charts=3, runs=2)[0].values())) == 2
        visit(base)  # as someone with no link
        page.get_by_role("link", name="runner", exact=True).click()
        page.get_by_role("link", name="all studies").wait_for()
        follow("all studies", "2 matching runs")
        follow("linear vs constant on digits", "at a peak rate of")
        follow("The leader's model", "Register model", "Model schema")
        follow("Models")
        page.get_by_role("link", name=re.compile("^(linear|constant)$")).first.wait_for()
