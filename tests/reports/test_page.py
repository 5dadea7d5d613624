"""The page as a user meets it, from `file://`, in each browser."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect

from tests.reports.support import (
    EXACT,
    boxes,
    command,
    data_text,
    edit_record,
    judge_background,
    save,
)

WIDE, TALL = (60, 200), (200, 60)
MATCHED, FALSE, MISSED = (10, 10, 20, 30), (10, 80, 20, 20), (30, 150, 20, 20)
DEEP = "b/" + "a-very-long-folder-name/" * 6 + "tall.png"
MARKUP = "c<!--<script><img src=x onerror=alert(1)> #?%41&amp;'\"é.png"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    images = {
        "a.png": (boxes(WIDE, MATCHED, FALSE, values=(120, 100)), [MATCHED, MISSED]),
        DEEP: (boxes(TALL, MATCHED), [MATCHED]),
    }
    for name, (image, true) in images.items():
        save(folder / "in" / name, image)
        save(folder / "truth" / name, boxes(image.shape, *true, values=(7, 9), ground=0))
    return folder


@pytest.fixture(scope="module")
def run(folder):
    """A scored run's report, sent by itself."""
    out, broken = folder / "run", folder / "in/zz.png"
    broken.write_bytes((folder / "in/a.png").read_bytes()[:100])
    command("run", folder / "in", "-o", out, *EXACT, status=1)
    broken.unlink()
    judge_background(out)
    edit_record(out, "a.png", seconds=9000)
    command("eval", out, "--truth", folder / "truth", status=1)
    command("report", out)
    return shutil.move(out / "report", folder / "sent")


@pytest.fixture(scope="module")
def oddities(folder):
    """A stack, and an image with classes, under names that look like markup."""
    out, images = folder / "<b>odd", folder / "odd"
    save(images / MARKUP, boxes(WIDE, MATCHED, FALSE))
    stack = np.stack([boxes(WIDE, MATCHED, FALSE), boxes(WIDE, MATCHED), boxes(WIDE, MISSED)])
    scale = {"resolution": (2, 2), "metadata": {"axes": "ZYX", "unit": "um"}}
    tifffile.imwrite(images / "z.tif", stack, imagej=True, **scale)
    command("run", images, "-o", out, *EXACT)
    judge_background(out)
    edit_record(out, MARKUP, class_names=["<i>seed", "husk"], classes=[[0, 0, 1, 2]])
    command("report", out)
    return out / "report"


def swept(folder, name, *options):
    """The boxes of a.png have 600 and 400 pixels, so each step of min_size past them loses one."""
    sizes = "min_size=500,1,700,800,900,1000,1100,1200"
    command("sweep", folder / "in", "-o", folder / name, *EXACT[:-2], "--vary", sizes, *options)
    command("report", folder / name)
    return folder / name / "report"


@pytest.fixture(scope="module")
def sweep(folder):
    return swept(folder, "my tuning", "--truth", folder / "truth", "--measure", "object_f1")


@pytest.fixture(scope="module")
def blind_sweep(folder):
    return swept(folder, "blind")


def names(page):
    return page.locator(".card .name").all_text_contents()


def settle(page):
    page.wait_for_selector("#stage[aria-busy=false]")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def view(page, name):
    page.locator(".card", has_text=name).first.click()
    settle(page)
    return page


def spot(page, shape, box):
    """Where the middle of a box lies on the stage, while the picture fits it."""
    stage = page.locator("#stage").bounding_box()
    scale = min(stage["height"] / shape[0], stage["width"] / shape[1])
    x = stage["width"] / 2 + scale * (box[1] + box[3] / 2 - shape[1] / 2)
    return x, stage["height"] / 2 + scale * (box[0] + box[2] / 2 - shape[0] / 2)


def point_at(page, shape, box):
    x, y = spot(page, shape, box)
    page.mouse.move(x, y + page.locator("#stage").bounding_box()["y"])


def colour(page, place):
    read = "([x, y]) => [...shown.getContext('2d').getImageData(x, y, 1, 1).data]"
    return page.evaluate(read, list(place))


def is_stage_covered(page):
    stage = page.locator("#stage").bounding_box()
    corners = [(1, 1), (stage["width"] - 2, stage["height"] - 2)]
    return all(colour(page, corner)[3] == 255 for corner in corners)


def test_failures_come_first_and_the_rest_sort_and_filter(run, visit):
    page = visit(run)
    assert names(page) == ["zz.png", "a.png", DEEP]
    assert page.inner_text(".card.failed .cause")
    for key in ("objects", "regions", "seconds", "missed", "false"):
        page.select_option("#sort", key)
        assert names(page) == ["zz.png", DEEP, "a.png"]
    page.click("#order")
    assert names(page) == ["zz.png", "a.png", DEEP]
    filters = [
        ("#objects-max", "1", DEEP),
        ("#seconds-min", "8000", "a.png"),
        ("#score-min", "0.9", DEEP),
        ("#name", "TALL", DEEP),
    ]
    for control, value, left in filters:
        page.fill(control, value)
        assert names(page) == [left]
        page.fill(control, "")


def test_cards_and_plots_show_counts_sizes_and_pooled_scores(run, visit):
    page = visit(run)
    card = page.locator(".card").nth(1)
    expect(card).to_contain_text("2 objects · 3 regions")
    expect(card).to_contain_text("2 true · 1 missed · 1 false")
    assert card.locator("img").evaluate("(img) => img.decode().then(() => img.naturalWidth)") == 200
    expect(page.locator("#pooled")).to_contain_text("object f10.750higher is better")
    expect(page.locator("#pooled div", has_text="vi").first).to_contain_text("lower is better")
    counts = page.locator("#count-plot title").all_text_contents()
    assert counts == ["1 objects: 1 image", "2 objects: 1 image"]
    sizes = page.locator("#size-plot title").all_text_contents()
    assert sizes == ["399 to under 502 px: 1", "502 to under 631 px: 2"]
    label = page.locator("#size-plot text", has_text="502").get_attribute("x")
    start = page.locator("#size-plot rect").last.get_attribute("x")
    assert float(label) == pytest.approx(float(start), abs=2)


def test_the_views_share_one_brightness_and_mark_background_misses_and_false_objects(run, visit):
    page = view(visit(run), "a.png")
    places = [spot(page, WIDE, box) for box in (MATCHED, FALSE, MISSED)]

    def colours(key):
        press(page, key)
        return np.array([colour(page, place)[:3] for place in places])

    plain = colours("1")
    assert plain[0, 0] > plain[1, 0] > plain[2, 0]
    np.testing.assert_allclose(colours("2"), plain, atol=2)
    np.testing.assert_allclose(colours("3"), plain, atol=2)
    matched, (red, _, blue), missed = colours("5")
    np.testing.assert_allclose(matched, plain[0], atol=2)
    assert red > blue + 50
    assert missed[2] > missed[0] + 50


def test_pointing_shows_a_regions_measurements(run, visit):
    page = view(visit(run), "a.png")
    for box, facts in (
        (MATCHED, ["object 2", "area 600 px", "diameter 27.6 px", "intensity 120", "IoU 1.00"]),
        (FALSE, ["area 400 px", "(false)"]),
        (MISSED, ["background 1", "(missed)"]),
    ):
        point_at(page, WIDE, box)
        for fact in facts:
            expect(page.locator("#measurements")).to_contain_text(fact)


def test_a_zoomed_picture_stays_in_view_when_dragged_and_in_another_shape(run, visit):
    page = view(visit(run), "a.png")
    stage = page.locator("#stage").bounding_box()
    page.mouse.move(1270, 450)
    page.mouse.wheel(0, -1000)
    expect(page.locator("#zoom")).not_to_have_text("Fit")
    press(page, *"++++", "ArrowRight")
    expect(page.locator("#viewer-name")).to_have_text(DEEP)
    assert page.locator("#stage").bounding_box() == stage  # under a far longer name
    assert is_stage_covered(page)
    press(page, "0", *"+++++")
    for _ in range(3):
        page.mouse.move(20, 150)
        page.mouse.down()
        page.mouse.move(1260, 850)
        page.mouse.up()
    settle(page)
    assert is_stage_covered(page)


def test_a_long_folder_gives_way_to_the_files_name(run, visit):
    card = visit(run).locator(".card").last
    is_cut = "(part) => part.scrollWidth > part.clientWidth"
    assert card.locator(".folder").evaluate(is_cut)
    assert not card.locator(".file").evaluate(is_cut)


def test_back_closes_the_viewer_and_a_reload_keeps_the_state(run, visit):
    page = visit(run)
    page.select_option("#sort", "objects")
    press(view(page, "tall.png"), "ArrowRight", "5")
    page.reload()
    expect(page.locator("#viewer-name")).to_have_text("a.png")
    expect(page.locator("[data-view=truth]")).to_have_attribute("aria-pressed", "true")
    page.evaluate("history.back()")
    expect(page.locator("#viewer")).to_be_hidden()
    assert names(page) == ["zz.png", DEEP, "a.png"]
    view(page, "a.png").keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    assert page.url.endswith("#sort=objects")


def test_names_stay_text_and_classes_have_their_colours(oddities, visit):
    page = visit(oddities)
    assert names(page) == [MARKUP, "z.tif"]
    expect(page.locator("h1")).to_have_text("<b>odd")
    view(page, "onerror")
    assert page.locator("#viewer-legend span").all_text_contents()[:2] == ["<i>seed", "husk"]
    seed, husk = (colour(page, spot(page, WIDE, box)) for box in (MATCHED, FALSE))
    assert seed[2] > seed[0] + 30
    assert husk[0] > husk[2] + 30
    point_at(page, WIDE, FALSE)
    expect(page.locator("#measurements")).to_contain_text("object 3 · husk")


def test_a_stack_counts_the_plane_shown_apart_from_the_total(oddities, visit):
    page = visit(oddities)
    expect(page.locator(".card").last).to_contain_text("1 object · 2 regions")
    expect(page.locator(".card").last).to_contain_text("4 objects in all")
    point_at(view(page, "z.tif"), WIDE, MATCHED)
    expect(page.locator("#measurements")).to_contain_text("600 px, 150 µm²")


def test_the_viewer_steps_through_a_stack_and_its_truth_and_keeps_a_tracks_colour(tmp_path, visit):
    places = [(10, 10 + 12 * frame, 20, 30) for frame in range(5)]
    for part, ground in (("in", 40), ("truth", 0)):
        (tmp_path / part).mkdir()
        stack = np.stack([boxes(WIDE, place, ground=ground) for place in places])
        tifffile.imwrite(tmp_path / part / "t.tif", stack, imagej=True, metadata={"axes": "TYX"})
    out = tmp_path / "out"
    command("run", tmp_path / "in", "-o", out, *EXACT, "--save", "linked")
    command("eval", out, "--truth", tmp_path / "truth")
    command("report", out)
    page = view(visit(out / "report"), "t.tif")
    press(page, "6")
    expect(page.locator("#viewer-facts")).to_contain_text("plane 2 of 0–4 · t 2")  # noqa: RUF001
    track = colour(page, spot(page, WIDE, places[2]))
    assert colour(page, spot(page, WIDE, places[4])) != track
    for key in "...":
        press(page, key)
    expect(page.locator("#viewer-facts")).to_contain_text("plane 4 of")
    assert colour(page, spot(page, WIDE, places[4])) == track
    page.locator("#plane").fill("0")
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    point_at(page, WIDE, places[0])
    expect(page.locator("#measurements")).to_contain_text("track 2")
    expect(page.locator("#measurements")).to_contain_text("truth: best IoU 1.00")


def test_the_background_is_dimmed_and_an_old_page_keeps_its_own_boundaries(tmp_path, visit):
    source, out = tmp_path / "a.png", tmp_path / "out"
    save(source, boxes(WIDE, MATCHED, values=[40], ground=200))
    command("run", source, "-o", out, *EXACT)
    judge_background(out)
    command("report", out)
    command("run", source, "-o", out, *EXACT, "--regions", 1)
    page = view(visit(out / "report"), "a.png")
    ground = spot(page, WIDE, MISSED)
    plain = colour(page, ground)
    press(page, "4")
    assert colour(page, ground)[0] < plain[0] / 2
    point_at(page, WIDE, MATCHED)
    expect(page.locator("#measurements")).to_contain_text("area 600 px")


@pytest.mark.parametrize("kinds", ["labels", "overlay,mean"])
def test_a_run_without_its_sources_shows_what_it_can(tmp_path, visit, kinds):
    save(tmp_path / "a.png", boxes(WIDE, MATCHED))
    command("run", tmp_path / "a.png", "-o", tmp_path / "out", *EXACT, "--save", kinds)
    (tmp_path / "a.png").unlink()
    command("report", tmp_path / "out")
    page = view(visit(tmp_path / "out/report"), "a.png")
    expect(page.locator("#shown")).to_be_visible()
    press(page, "3")
    assert page.is_visible("#shown") == ("mean" in kinds)
    press(page, "1")
    expect(page.locator("#viewer-message")).to_contain_text("source is gone")


def test_ten_thousand_images_make_a_screenful_of_cards_and_sort_from_the_top(run, tmp_path, visit):
    path = Path(shutil.copytree(run, tmp_path / "report"), "index.html")
    text = data_text(tmp_path)
    report = json.loads(text)
    report["images"] = [report["images"][0] | {"name": f"{n}.png"} for n in range(10_000)]
    path.write_text(path.read_text().replace(text, json.dumps(report)))
    page = visit(path.parent)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    expect(page.locator(".card .name").last).to_have_text("9999.png")
    assert len(names(page)) < 40
    page.click("#order")
    expect(page.locator(".card .name").first).to_have_text("9999.png")
    expect(page.locator(".card").first).to_be_in_viewport()


def test_a_sweep_names_its_best_setting_and_a_command_that_runs(
    sweep, visit, monkeypatch, tmp_path
):
    page = visit(sweep)
    expect(page.locator("#verdict")).to_contain_text("by object f1 is min_size = 500")
    page.click("#settings tbody tr >> nth=2")
    monkeypatch.chdir(sweep.parent.parent)
    words = {"IMAGES": "in", "OUT": tmp_path}
    command(*(words.get(word, word) for word in shlex.split(page.inner_text("#command"))[1:]))
    assert "min_size: 700" in (tmp_path / "profile.yaml").read_text()


@pytest.mark.parametrize(("measure", "direction"), [("covering", 1), ("vi", -1)])
def test_a_sweeps_plot_peaks_at_the_best_value(sweep, visit, measure, direction):
    page = visit(sweep)
    page.select_option("#plot-measure", measure)
    settings = json.loads((sweep.parent / "sweep.json").read_text())["settings"]
    settings.sort(key=lambda setting: setting["values"]["min_size"])
    heights = page.eval_on_selector_all(
        "#plot circle", "(all) => all.map((c) => -c.cy.baseVal.value)"
    )
    scores = [setting["measures"][measure] for setting in settings]
    assert np.corrcoef(scores, heights)[0, 1] == pytest.approx(direction)


def test_a_sweep_without_truth_plots_counts_and_chooses_nothing(blind_sweep, visit):
    page = visit(blind_sweep)
    expect(page.locator("#plot-measure")).to_have_value("regions")
    expect(page.locator("#verdict")).to_contain_text("Without truth")


def test_a_sweep_pages_through_its_settings_and_charges_time_to_none(sweep, visit):
    page = visit(sweep, height=1400)
    assert names(page) == ["a.png"] * 6 + [DEEP] * 6
    expect(page.locator("#page")).to_have_text("Settings 1\N{EN DASH}6 of 8")
    page.click("#later")
    expect(page.locator(".card").last).to_contain_text("min_size = 1200")
    assert not page.locator(".card", has_text=re.compile(r"\d s")).count()
    view(page, "min_size = 1200").click("[aria-label='Next image']")
    expect(page.locator("#viewer-name")).to_have_text(DEEP)
    expect(page.locator("#viewer-facts")).to_contain_text("min_size = 1200")
    expect(page.locator("#viewer-facts")).to_contain_text("s for all settings")


def test_a_phone_gets_readable_labels_few_controls_and_pinching(sweep, visit):
    page = visit(sweep, width=390, height=800)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#plot text").first.bounding_box()["height"] >= 12
    assert page.locator("#controls").bounding_box()["height"] < 100
    page.click("#more")
    expect(page.locator("#sort")).to_be_visible()
    page.click("#more")
    view(page, "a.png")
    # The driver has no gesture of two fingers, so this sends the events that one makes.
    for kind, finger, x in (("down", 1, 150), ("down", 2, 200), ("move", 2, 300)):
        touch = {"pointerId": finger, "pointerType": "touch", "clientX": x, "clientY": 450}
        page.dispatch_event("#stage", f"pointer{kind}", touch)
    expect(page.locator("#zoom")).to_have_text("3.0\N{MULTIPLICATION SIGN}")
