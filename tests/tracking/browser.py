"""MLflow's UI in a real browser. `python -m tests.tracking.browser FILE` takes the README's picture of it."""

import contextlib
import io
import re
import shutil
import sys
import tempfile

from tests.commands import Project
from tests.servers import free_port

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
SWEEP = ["-m", "schedule=triangular2,cosine,constant", "optimizer.lr=0.03,0.1"]
_LINES = """charts => charts.map(chart => Object.fromEntries(
    chart.data.filter(line => line.marker.color.length == 7).map(line => [line.name, line.marker.color])))"""


@contextlib.contextmanager
def new_page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=options).new_page()
        page.set_viewport_size({"width": 1600, "height": 900})
        page.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        page.set_default_timeout(90_000)
        yield page


@contextlib.contextmanager
def local_ui(project):
    project.environment["XDG_CACHE_HOME"] = str(project.path / "cache")
    with project.start("ui", "--port", port := free_port()) as process:
        try:
            assert any(line.startswith("http") for line in process.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def link_of(project, *arguments):
    """The one with which the command ends."""
    (link,) = re.findall(r"http\S+", project.run(*arguments).rpartition("report.html")[2])
    return link


def drawn_colors(page, charts, runs):
    """For each chart, the colour of each run's line. The faint line behind a smoothed one is left out."""
    page.locator(".js-plotly-plot").nth(charts - 1).locator(".scatterlayer .js-line").nth(runs - 1).wait_for()
    return page.locator(".js-plotly-plot").evaluate_all(_LINES)[:charts]


def take_picture(path):
    from PIL import Image  # which Matplotlib needs

    with tempfile.TemporaryDirectory() as folder, new_page() as page:
        link = link_of(project := Project(folder), *SWEEP)
        with local_ui(project) as base:
            page.goto(f"{base}/#{link.partition('#')[2]}")
            drawn_colors(page, charts=3, runs=6)
            for label in ("Close", "Hide banner", "Toggle sidebar"):
                for button in page.get_by_role("button", name=label, exact=True).all()[:1]:
                    button.click()
            page.mouse.move(0, 0)
            page.wait_for_timeout(3000)  # the charts grow into the room
            top = page.get_by_placeholder("Search metric charts").bounding_box()["y"] - 8
            picture = page.screenshot(clip={"x": 60, "y": top, "width": 1520, "height": 466})
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    take_picture(sys.argv[1])
