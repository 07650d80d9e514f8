"""A student's view: real JupyterLab in Chromium."""

import io
import json
import os
import secrets
import shutil
import subprocess
import time

import nbformat
import numpy as np
import pytest
from PIL import Image

from pcl_kit.course.runner import LAB

CELL = """
import time
import matplotlib.pyplot as plt
import numpy as np
from pcl_kit.course.lesson import Lesson
from pcl_kit.progress import progress
from pcl_kit.viz import shapes

def draw(height=1):
    return plt.bar([0, 1], [1, height])[0].figure

for _ in progress(range(8), "waiting"):
    time.sleep(0.1)
Lesson().explore(draw, "bars", height=[1, 5])
shapes.view([np.random.default_rng(0).random((500, 3)) * [1, 3, 1]], [1])
"""


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab on the loopback interface that has opened one notebook."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(CELL)]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "a.ipynb")
    token, home = secrets.token_hex(), str(tmp_path / "jupyter")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    options += ["--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    own = {"JUPYTER_TOKEN": token, "JUPYTER_RUNTIME_DIR": home, "JUPYTER_CONFIG_DIR": home}
    own["PCL_KIT_QUIET"] = ""
    command = [*LAB, *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | own) as server:
        try:
            (notes,) = eventually(lambda: list(tmp_path.glob("jupyter/jpserver-*.json")))
            url = json.loads(eventually(notes.read_text))["url"]
            yield f"{url}lab/tree/a.ipynb?token={token}"
        finally:
            server.terminate()


def eventually(check):
    for _ in range(240):
        if result := check():
            return result
        time.sleep(0.5)
    raise TimeoutError


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_k3d_draws_and_rotates_and_a_slider_redraws(lab, tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1200, "height": 1600})
        page.set_default_timeout(120_000)
        page.goto(lab)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        canvas = page.locator(".jp-OutputArea canvas").first

        def orange():
            rgb = np.array(Image.open(io.BytesIO(canvas.screenshot()))).astype(int)
            return rgb[..., 0] > rgb[..., 2] + 80

        eventually(lambda: orange().sum() > 5000)
        before, box = orange(), canvas.bounding_box()
        page.mouse.move(x := box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(x + 150, y + 20, steps=5)
        page.mouse.up()
        eventually(lambda: (orange() & ~before).sum() > 200)

        picture = page.locator(".jp-OutputArea .jp-RenderedImage img")
        first = picture.get_attribute("src")
        page.locator(".noUi-handle").press("ArrowRight")
        eventually(lambda: picture.get_attribute("src") != first)
        assert picture.count() == 1

        page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        eventually(lambda: "3-D view" in (tmp_path / "a.ipynb").read_text())
        outputs = json.dumps(nbformat.read(tmp_path / "a.ipynb", 4).cells[0].outputs)
        assert "vary height" in outputs and "widget" not in outputs and "waiting:" not in outputs
