"""The printed links, in a real browser, on a local store and through a tracking server."""

import contextlib
import re
import shutil

import pytest

from runner.tracking.views import all_runs_link
from tests.servers import Server, free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("needs a browser: apt-get install chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1800, "height": 1000})
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        page.set_default_timeout(90_000)
        yield page
        browser.close()


@contextlib.contextmanager
def local_ui(project):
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
        found = re.findall(r"http://[^/]+(\S+) \((.*)\)", project.run("train.steps=60", *arguments))
        return {what: base + path for path, what in found}

    def visit(link, *texts):
        page.goto("about:blank")
        page.goto(link)
        for text in texts:
            page.get_by_text(text).first.wait_for()

    with serving(project) as base:
        visit(links("optimizer.lr=1000")["the run"], "Diverged at step", "Failed")

        sweep = links("-m", "schedule=triangular2,linear", "optimizer.lr=0.001,0.1,1000")
        visit(sweep["the leaders' curves"], "The leaders", "4 matching runs")
        for name in ("lr", "train/loss", "val/loss"):
            assert page.get_by_role("heading", name=name, exact=True).first.bounding_box()["y"] < 600
        page.locator(".scatterlayer .js-line").first.wait_for()
        names = page.get_by_role("link", name=re.compile("lr=")).all()
        best = min(names, key=lambda name: name.bounding_box()["y"])
        assert "lr=0.1" in best.inner_text()
        best.click()
        link = page.get_by_role("link", name="The report of its study").get_attribute("href")
        visit(f"{base}/{link}")
        page.frame_locator("iframe").get_by_text("Sweep of 6 trials").wait_for()
        visit(sweep["every chart"], "4 matching runs")
        visit(all_runs_link(base, "1"), "8 matching runs")

        comparison = links("task=compare", "task.schedules=[linear,constant]", "task.seeds=2", "task.rates=3")
        visit(comparison["the result"], "Comparison of", "leads, with a mean test/loss")
        visit(comparison["the leaders' curves"], "4 matching runs")
