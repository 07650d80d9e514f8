"""The report in a browser: looking, correcting, and what `refine` then makes of it."""

import shutil

import numpy as np
import pandas as pd
import pytest

from pcl_kit import PointCluster
from pcl_kit.sorting import jobs

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
NASTY = "=<img src=x onerror=alert(1)>&'"


def write(shapes, folder):
    for i, (cloud, label) in enumerate(zip(shapes.clouds, shapes.labels, strict=True)):
        (home := folder / "site" / f"{shapes.classes[label]}_{i:03d}").mkdir(parents=True)
        np.save(home / "cloud.npy", cloud)
    return folder


@pytest.fixture
def results(collection, tmp_path):
    """Five kinds in four clusters."""
    kinds = dict.fromkeys(["chair", "table", "aeroplane", "vase", "bottle"], 20)
    scans = write(collection.sample(kinds), tmp_path / "scans")
    next(scans.glob("site/chair_*")).rename(scans / "site" / NASTY)
    shutil.copytree(next(scans.glob("site/table_*")), scans / "site" / "table_copy")
    for name in [*(f"{i}.jpg" for i in range(130)), "z<b>.ply"]:
        (scans / name).write_text("broken")
    ids = [path.relative_to(scans).as_posix() for path in scans.rglob("*.npy")]
    truth = pd.DataFrame({"id": ids, "label": [name[5:].split("_")[0] for name in ids]})
    truth.to_csv(labels := tmp_path / "labels.csv", index=False)
    jobs.cluster(PointCluster(4, profile="quick"), scans, tmp_path / "results", labels=labels)
    return tmp_path / "results"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        trouble, requests = [], []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not trouble and all(url.startswith(("file:", "blob:")) for url in requests)


def kinds_in(part):
    return {text.split("_")[0] for text in part.locator(".id").all_inner_texts()}


def group_with(page, kind):
    return page.locator("#view .group").filter(has_text=f"{kind}_").first


def rename(box, name):
    box.fill(name)
    box.press("Enter")
    box.page.wait_for_timeout(50)


def test_looking(results, page):
    page.goto((results / "report.html").as_uri())
    assert kinds_in(group_with(page, "vase")) == {"vase", "bottle"}  # it looks as mixed as it is
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    group_with(page, "vase").locator(".open").click()
    while page.locator(".more:visible").count():
        page.locator(".more:visible").first.click()
    assert page.locator("#view .card").count() == 40

    page.set_viewport_size({"width": 400, "height": 700})
    page.fill("#search", "ONERROR")
    page.click("#view .card")
    assert page.inner_text("#chosen") == f"site/{NASTY}/cloud.npy"
    assert 0 < page.locator("#points").bounding_box()["y"] < 500
    assert "The runner-up is cluster" in page.inner_text("#detail")
    before = page.evaluate("points.toDataURL()")
    page.drag_and_drop("#points", "#points", target_position={"x": 20, "y": 40})
    assert page.evaluate("points.toDataURL()") != before
    page.keyboard.press("Escape")

    page.click("nav >> text=Skipped")
    assert page.inner_text(".skipped b") == "z<b>.ply" and "120 of 131" in page.inner_text(".more")
    page.click("nav >> text=Duplicates")
    assert "table_copy" in page.inner_text(".pair")
    page.click("nav >> text=Labels")
    assert page.locator("#confusion tr").filter(has_text="vase").inner_text().split() == [
        "vase",
        "20",
    ]
    page.click("nav >> text=Summary")
    assert "101 assigned" in page.inner_text("#facts")
    page.click("nav >> text=Map")
    page.click("#map")
    assert page.is_visible("#chosen")


def test_the_whole_loop(results, page, collection, tmp_path):
    def refined(source, name):
        with page.expect_download() as download:
            page.click("#download")
        jobs.refine(source, download.value.path(), tmp_path / name)
        table = pd.read_csv(tmp_path / name / "assignments.csv", index_col="id")
        return table.name.groupby(table.index.str[5:].str.split("_").str[0]).value_counts()

    page.goto((results / "report.html").as_uri())
    for kind in ("chair", "table"):  # merging
        rename(group_with(page, kind).locator(".name"), "furniture")
    rename(group_with(page, "aeroplane").locator(".name"), '</script>, "planes"')
    page.locator("#level").fill("5")  # splitting
    for kind in ("vase", "bottle"):
        rename(group_with(page, kind).locator(".name"), kind)
    page.fill("#search", NASTY)  # moving
    page.click("#view .card")
    rename(page.locator("#detail .name"), "vase")
    rename(page.locator("#detail .name"), "a mistake")
    page.click("#undo")
    page.reload()
    counts = refined(results, "second")
    assert counts["chair", "furniture"] >= 17 and counts["table", "furniture"] == 21
    assert counts["aeroplane", '</script>, "planes"'] == 20
    assert counts["vase", "vase"] >= 17 and counts["bottle", "bottle"] >= 17
    assert counts[f"{NASTY}/cloud.npy", "vase"] == 1

    page.goto((tmp_path / "second/report.html").as_uri())
    rename(group_with(page, "table").locator(".name"), "wood")
    assert "furniture" not in refined(tmp_path / "second", "third").index.get_level_values(1)

    new = write(collection.sample({"table": 4, "lamp": 4}, seed=1), tmp_path / "new")
    jobs.predict(tmp_path / "third/model", new, tmp_path / "placed")
    page.goto((tmp_path / "placed/report.html").as_uri())
    tables = group_with(page, "table")
    assert tables.locator(".heading b").inner_text() == "wood"
    assert tables.locator(".fitted img").count() == 6 and not page.is_visible("#download")
    assert page.locator(".card:has(.flag)").filter(has_text="lamp").count() == 4
