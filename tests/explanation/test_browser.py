"""The report in Chromium, with real clicks and typing. No test may log an error or make a request."""

import io
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import make_blobs

from eigencut import SpectralClustering, explain, load
from eigencut.cli import run

MARKUP = '</script><img src=//example.org onerror="alert(1)"> {{7*7}}'
X, GROUPS = make_blobs([120, 80, 50, 30], centers=[[0, 0], [12, 0], [60, 30], [72, 30]], random_state=0)
TOPICS = np.array(["lost card", "late loan", "crashing app", "café fees"])[GROUPS]
TABLE = pd.DataFrame(
    {
        "id": [f"T{row}" for row in range(280)],
        "subject": [f"{topic}, number{row}" for row, topic in enumerate(TOPICS)],
        "a": X[:, 0],
        "b": X[:, 1],
        "created": pd.date_range("2024-01-01", periods=280),
        "churned": np.where(np.arange(280) % 4, "no", "yes"),
        MARKUP: [f"=SUM({row})" for row in range(279)] + [MARKUP],
    }
)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if not os.environ.get("EIGENCUT_REQUIRE_BROWSER"):
        pytest.importorskip("playwright", reason="the browser tests need Playwright")
        if not program:
            pytest.skip("the browser tests need Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def model():
    return SpectralClustering(4).fit(TABLE[["a", "b"]])


@pytest.fixture(scope="module")
def found(model):
    return explain(model, TABLE, "subject", time="created", outcome="churned")


@pytest.fixture
def visit(browser, found, tmp_path):
    faults, contexts = [], []

    def opened(path=None, explanation=found, rows=True, width=1280, **options):
        if path is None:
            explanation.save(path := tmp_path / "report.html", rows=rows)
        contexts.append(
            browser.new_context(viewport={"width": width, "height": 800}, reduced_motion="reduce", **options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(8000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request", lambda x: x.url == path.as_uri() or x.url.startswith("data:") or faults.append(x.url)
        )
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.frames[-1].wait_for_selector('#explorer[aria-busy="false"]')
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


def saved(page, button, folder):
    with page.page.expect_download() if hasattr(page, "page") else page.expect_download() as download:
        page.click(button)
    download.value.save_as(path := folder / f"saved {download.value.suggested_filename}")
    return path


def members(page):
    return [
        text.split(" ·")[0]
        for text in page.locator("#members li p.muted:has(span:not(.swatch))").all_inner_texts()
    ]


def colours(page):
    """The strong ones on the canvas, coarsely."""
    pixels = np.array(Image.open(io.BytesIO(page.locator("#dots").screenshot())).convert("RGB")).reshape(
        -1, 3
    )
    kinds, counts = np.unique(pixels[np.ptp(pixels, axis=1) > 120] // 64, axis=0, return_counts=True)
    return set(map(tuple, kinds[counts > 150].tolist()))


def place_of(page, row):
    """Where the page rings a row, once it is searched for."""
    page.fill("#search", f"number{row}")
    page.hover(f"#members li:has(span:text-is('T{row}'))")
    box = page.locator("#mark").bounding_box()
    page.fill("#search", "")
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def rename(page, label, name):
    page.click(f"#open-{label}")
    page.fill("#name", name)
    page.press("#name", "Enter")


def test_the_map_names_the_clusters_and_shows_a_row_on_hover(visit, found):
    page = visit()
    assert sorted(page.locator("#names button").all_inner_texts()) == sorted(found.clusters["name"])
    right, left = X[:, 0].argmax(), X[:, 0].argmin()
    assert place_of(page, right)[0] > place_of(page, left)[0] + 400
    page.mouse.move(*place_of(page, right))
    assert TABLE.subject[right] in page.inner_text("#tip")
    page.mouse.click(*place_of(page, left))
    assert members(page) == [TABLE.id[left]] and f"=SUM({left})" in page.inner_text("#members")


def test_the_wheel_the_buttons_and_dragging_move_the_map(visit):
    page = visit()
    row = X[:, 0].argmin()
    home = place_of(page, row)
    page.mouse.move(home[0] + 20, home[1])
    page.mouse.wheel(0, -500)
    page.wait_for_selector("#frame.zoomed")
    assert place_of(page, row) == pytest.approx((home[0] - 20, home[1]), abs=2)
    page.mouse.move(500, 300)
    page.mouse.down()
    page.mouse.move(550, 280, steps=2)
    page.mouse.up()
    assert place_of(page, row) == pytest.approx((home[0] + 30, home[1] - 20), abs=2)
    page.click("#whole")
    page.wait_for_selector("#frame:not(.zoomed)")
    assert place_of(page, row) == pytest.approx(home, abs=1)


def test_colours_follow_the_chosen_column(visit):
    page = visit()
    seen = [colours(page)]
    for column in ("churned", "a"):
        page.select_option("#colour", label=column)
        seen.append(colours(page))
    assert len(seen[0]) >= 4 and seen[0] != seen[1] != seen[2]
    page.select_option("#colour", label="confidence")
    assert page.inner_text("#key").endswith("1")
    page.select_option("#colour", label="churned")
    page.click("#key button:has-text('yes')")
    assert page.inner_text("#found") == "70 rows"


def test_search_ignores_case_and_accents_and_its_rows_are_downloaded_as_text(visit, model, tmp_path):
    page = visit()
    page.keyboard.type("/FEES cafe")
    assert (page.inner_text("#found"), page.locator(".entry").count()) == ("30 rows", 1)
    rows = pd.read_csv(saved(page, "#export", tmp_path), index_col="row").sort_index()
    expected = TABLE[GROUPS == 3]
    assert rows["subject"].tolist() == expected["subject"].tolist()
    assert rows["cluster"].tolist() == model.labels_[GROUPS == 3].tolist()
    np.testing.assert_allclose(rows["a"], expected["a"], rtol=1e-12)
    assert rows[MARKUP].tolist() == [x if x == MARKUP else f"'{x}" for x in expected[MARKUP]]
    page.fill("#search", "onerror")
    assert page.inner_text("#members").count(MARKUP) == 2 and page.locator("#explorer img").count() == 0


def test_members_come_in_pages_with_the_typical_or_the_doubtful_first(visit, tmp_path):
    X = make_blobs(200, centers=[[0, 0], [3, 0]], random_state=0)[0]
    model = SpectralClustering(2).fit(X)
    explanation = explain(model, pd.DataFrame({"id": TABLE.id[:200], "t": TABLE.subject[:200]}), "t")
    page = visit(explanation=explanation)
    page.click("#open-0")
    seen = members(page)
    assert seen[:5] == TABLE.id[explanation.clusters["rows"][0]].tolist()
    while page.is_enabled("#next"):
        page.click("#next")
        seen += members(page)
    assert sorted(seen) == sorted(TABLE.id[:200][model.labels_ == 0])
    page.click("#doubtful")
    confidences = model.confidence_[[int(name[1:]) for name in members(page)]]
    np.testing.assert_allclose(confidences, np.sort(model.confidence_[model.labels_ == 0])[:10], atol=0.011)


def test_circling_chooses_the_dots_inside(visit):
    page = visit()
    box = page.locator("#frame").bounding_box()
    left, top, right, bottom = (
        box["x"] + 3,
        box["y"] + 3,
        box["x"] + box["width"] / 2,
        box["y"] + box["height"] - 3,
    )
    page.click("#circle")
    page.mouse.move(left, top + 40)
    page.mouse.down()
    for corner in ((right, top), (right, bottom), (left, bottom)):
        page.mouse.move(*corner)
    page.mouse.up()
    assert page.inner_text("#found") == "200 rows"


def test_levels_and_other_numbers_of_clusters_can_be_shown(visit):
    model = SpectralClustering("auto").fit(X)
    page = visit(explanation=explain(model, X))
    for level, column in enumerate(model.levels_.T):
        page.select_option("#level", index=level)
        assert (
            list(map(int, page.locator(".entry .count").all_inner_texts()))
            == sorted(np.bincount(column))[::-1]
        )
    page.click(f"button[data-k='{model.report_.runners_up[0]}']")
    assert page.locator(".entry").count() == model.report_.runners_up[0]
    page.click("#open-0")
    assert page.locator("#name").count() == 0  # `eigencut edit` knows only the model's own clusters.


def test_edits_survive_a_reload_and_change_the_model(visit, model, tmp_path):
    page, name = visit(), '=Cards, "lost" <b>'
    rename(page, 1, name)
    page.select_option("#partner", index=0)  # The nearest.
    page.click("#merge")
    page.click("#back")
    rename(page, 3, "Mistake")
    page.click("#undo")
    page.click("#back")
    rename(page, 2, "Größe")
    page.reload()
    page.wait_for_selector("#open-0")
    assert page.locator(".entry .title").all_inner_texts()[:2] == [name, "Größe"]
    assert page.locator(".entry .count").all_inner_texts() == ["200", "50", "30"]
    assert page.inner_text('table [data-name="1"]') == name
    model.save(path := tmp_path / "model.npz")
    assert run(["edit", str(path), str(saved(page, "#save-names", tmp_path)), "--save", str(path)]) == 0
    edited = load(path)
    assert (edited.names_, edited.cluster_ids_.tolist()) == ({0: name, 2: "Größe"}, [0, 2, 3])
    # A copy brings its edits to a browser that has never seen them.
    copy = visit(saved(page, "#save-page", tmp_path))
    assert copy.locator(".entry .title").all_inner_texts()[:2] == [name, "Größe"]
    again = visit(explanation=explain(edited, TABLE, "subject"))
    assert again.locator(".entry .title").all_inner_texts()[:2] == [name, "Größe"]
    again.click("#open-3")
    assert again.inner_text("#found") == "30 rows"


def test_the_keys_alone_do(visit):
    page = visit()
    page.focus("#frame")
    page.keyboard.press("+")
    page.wait_for_selector("#frame.zoomed")
    for key in ["Tab"] * 6 + ["Enter", "Tab", "Control+a"]:
        page.keyboard.press(key)
    page.keyboard.type("Cards")
    page.keyboard.press("Tab")
    page.wait_for_selector("#edits")
    assert page.evaluate("document.activeElement.id") == "merge"
    page.keyboard.press("Escape")
    assert page.inner_text("#open-0 .title") == "Cards"


def test_a_phone_needs_no_scrolling_sideways_and_two_fingers_zoom(visit):
    page = visit(width=390, has_touch=True)
    page.tap("#names button:has-text('lost card')")
    assert page.inner_text("#found") == "120 rows"
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    screen, y = page.context.new_cdp_session(page), page.locator("#frame").bounding_box()["y"] + 30
    for kind, reach in (("touchStart", 20), ("touchMove", 50), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"x": 195 + side * reach, "y": y} for side in (-1, 1) if reach]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.wait_for_selector("#frame.zoomed")


def test_paper_has_the_map_and_no_controls(visit):
    page = visit()
    page.emulate_media(media="print")
    assert len(colours(page)) >= 4 and not page.is_visible("#search") and not page.is_visible("#panel")
    assert page.locator("#frame").bounding_box()["height"] < 1000


def test_without_scripts_the_tables_and_a_picture_remain(visit):
    page = visit(java_script_enabled=False, width=390)
    assert page.is_visible("img") and not page.is_visible("#explorer")
    assert page.locator("table").first.locator("tr").count() == 5 and page.locator(".chart").count() == 4


def test_a_notebook_s_frame_works_and_says_that_it_keeps_no_edits(visit, found, tmp_path):
    (path := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{found._repr_html_()}", "utf-8")
    frame = visit(path).frames[-1]
    rename(frame, 0, "Cards")
    assert "cannot keep edits" in frame.inner_text("#edits")
    assert pd.read_csv(saved(frame, "#save-names", tmp_path)).to_numpy().tolist() == [[0, "Cards"]]


def test_a_page_without_rows_can_still_be_searched_and_edited(visit):
    page = visit(rows=False)
    assert page.locator("#names button").count() == 4
    page.fill("#search", "loan")
    assert page.locator(".entry").count() == 1
    rename(page, 1, "Loans")
    assert page.is_visible("#names button:text-is('Loans')") and page.locator("#members").count() == 0


def test_a_cluster_found_by_its_name_opens_with_its_rows(visit):
    page = visit()
    rename(page, 1, "Overdue credit")
    page.click("#back")
    page.fill("#search", "credit overdue")
    page.click("#open-1")
    assert (page.inner_text("#found"), page.input_value("#search")) == ("80 rows", "")
    page.click("#back")
    page.fill("#search", "loan number1")
    found = page.inner_text("#found")
    page.click("#open-1")
    assert page.inner_text("#found") == found != "80 rows"


def test_two_tabs_keep_each_other_s_edits(visit):
    page = visit()
    (other := page.context.new_page()).goto(page.url)
    other.wait_for_selector("#open-1")
    rename(page, 0, "Cards")
    other.wait_for_function("() => localStorage.length")
    rename(other, 1, "Loans")
    other.reload()
    other.wait_for_selector("#open-0")
    assert other.locator(".entry .title").all_inner_texts()[:2] == ["Cards", "Loans"]


def test_names_that_the_model_takes_as_one_are_merged_on_the_page(visit):
    page = visit()
    rename(page, 0, "Größe")
    page.click("#back")
    rename(page, 1, "GRÖSSE")
    assert page.inner_text("#found") == "200 rows"


def test_the_axes_shrink_with_the_dots_on_paper(visit):
    page = visit()
    page.emulate_media(media="print")
    page.wait_for_function("() => document.querySelector('#dots').width > 1000")
    # In one go, since a printer lays the page out without letting the script draw again.
    wide, narrow = page.evaluate("""() => ["", "600px"].map((width) => {
        document.body.style.width = width;
        const [dots, tick] = ["#dots", "#across .tick:last-child line"].map(
            (x) => document.querySelector(x).getBoundingClientRect());
        return [(tick.left - dots.left) / dots.width, (tick.bottom - dots.top) / dots.height];
    })""")
    assert narrow == pytest.approx(wide, abs=0.01)


def test_one_click_on_the_map_ends_a_renaming_and_opens_the_next_cluster(visit):
    page = visit()
    page.click("#open-0")
    page.fill("#name", "Cards")
    page.click("#names button:has-text('crashing app')", delay=50)
    assert page.inner_text("#found") == "50 rows" and page.is_visible("#names button:text-is('Cards')")
    page.select_option("#level", index=0)
    assert sorted(page.locator("#names button").all_inner_texts()) == sorted(
        page.locator(".entry .title").all_inner_texts()
    )


def test_edits_stay_out_of_another_report_with_the_same_labels_and_names(visit, model, found, tmp_path):
    page = visit()
    rename(page, 0, "Cards")
    other = explain(model, TABLE.assign(a=TABLE.a + 1), "subject")
    assert other.clusters["name"].equals(found.clusters["name"])
    other.save(tmp_path / "report.html")
    page.reload()
    assert page.inner_text("#open-0 .title") == found.clusters["name"][0]


@pytest.mark.parametrize(("middle", "least", "tick"), [(180, -180, "175°W"), (0, 0, "5°W")])
def test_places_stay_together_where_the_longitudes_start_anew(visit, middle, least, tick):
    north, east = make_blobs(
        90, centers=[[-17, middle], [-21, middle + 8], [-15, middle - 8]], random_state=0
    )[0].T
    places = pd.DataFrame({"lat": north, "lon": (east - least) % 360 + least})
    explanation = explain(SpectralClustering(3, metric="haversine").fit(places), places)
    np.testing.assert_allclose(explanation.layout[["x", "y"]], np.c_[east, north])
    page = visit(explanation=explanation)
    assert tick in page.locator("#across text").all_text_contents()
    assert "20°S" in page.locator("#up text").all_text_contents()
