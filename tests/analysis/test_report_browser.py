"""The HTML report in Chromium. Every test also proves that the page asks for nothing."""

import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from cxr_tasks.analysis.comparison import Settings, compare
from cxr_tasks.analysis.redaction import redacted
from cxr_tasks.analysis.report.page import write_html
from cxr_tasks.answers import boxes
from cxr_tasks.core.records import Facts, Sample, SentImage
from cxr_tasks.runs.run import Run
from support.comparisons import answered, invented, write

HOSTILE = (
    "</script><script>window.ran = 1</script><!-- <img src=x onerror=alert(1)> \\input{x} $x^$"
)
NAME = "<i>$\\b{$</i>"
REPORTS = {  # the reference, and what two models say
    "s1": ("Edema.", "Edema.", "Edema."),
    "s2": ("Small effusion.", "Small effusion.", "Pneumothorax."),
    "s3": ("Edema. A fracture.", "The lungs are clear.", ""),
    "s4": ("The lungs are clear.", "The lungs are clear.", f"No edema. {HOSTILE} \ud800"),
}


def run_of(name, samples, parser, metric, **more):
    model = {"name": name, "backend": "made-up"}
    return Run(samples, parser, (metric,), task=parser, dataset="demo", model=model, **more)


def report_of(folder, *runs, baselines=False, form=lambda whole: whole):
    comparison = compare(write(folder / "runs", *runs), Settings(resamples=50, baselines=baselines))
    write_html(form(comparison), folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def tab(browser):
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda it: it.url.startswith("data:") or faults.append(it.url))
    return page, faults


@pytest.fixture
def visit(tab):
    page, faults = tab
    faults.clear()
    visited = []

    def go(path, ready="#list li"):
        visited.append(path.as_uri())
        page.goto(path.as_uri())
        page.wait_for_selector(ready)
        return page

    yield go
    assert faults == visited


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    runs = [
        run_of(
            name,
            [Sample(key, its[place], its[0], prompt=HOSTILE) for key, its in REPORTS.items()],
            "report",
            "rules_f1_micro14",
        )
        for place, name in enumerate(("good", NAME), start=1)
    ]
    return report_of(tmp_path_factory.mktemp("reports"), *runs, baselines=True)


def listed(page):
    return page.locator("#list li > :first-child").all_text_contents()


def test_markup_in_replies_and_names_stays_text(visit, reports):
    page = visit(reports)
    page.get_by_role("option", name="s4").click()
    page.get_by_role("button", name="Raw replies").click()
    raw = page.get_by_role("region", name=NAME).locator(".raw").text_content()
    assert raw.startswith(f"No edema. {HOSTILE}")
    assert page.text_content("#prompt") == HOSTILE
    assert NAME in page.locator("#leaderboard tbody th").all_text_contents()
    assert NAME in page.locator("#leaderboard svg text").all_text_contents()
    assert page.evaluate("[window.ran, document.querySelector('img, i')]") == [None, None]


def test_the_policy_lets_the_page_reach_nothing(visit, reports):
    policy = visit(reports).get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    allowed = dict(each.split(None, 1) for each in policy.split("; "))
    assert allowed.pop("script-src").startswith("'sha256-")
    assert allowed["default-src"] == "'none'"
    assert set(allowed.values()) == {"'none'", "data:", "'unsafe-inline'"}


def test_the_worst_come_first_and_filters_hold_for_one_model(visit, reports):
    page = visit(reports)
    assert listed(page) == ["s3", "s2", "s1", "s4"]
    page.select_option("[name=missed]", "Pleural Effusion")
    assert (listed(page), page.text_content("#count")) == (["s2"], "1 of 4 cases")
    assert page.get_by_role("radio", name=NAME).is_checked()
    assert page.locator("#reference .verdict").all_text_contents() == ["missed"]
    page.select_option("[name=missed]", "*")
    page.select_option("[name=invented]", "Pneumothorax")
    assert listed(page) == ["s2"]
    page.click("#clear")
    page.select_option("[name=outcome]", "empty")
    assert listed(page) == ["s3"]
    page.select_option("[name=where]", "reply")
    page.fill("[name=text]", "LUNGS")  # which the other model says of s3
    assert page.is_visible("#no-case") and not page.is_visible("#case")
    page.select_option("[name=outcome]", "")
    assert listed(page) == ["s3", "s4"]
    page.fill("[name=text]", "$x^$")
    assert listed(page) == ["s4"]


def test_the_keyboard_is_enough(visit, reports):
    page = visit(reports)
    page.focus("#clear")

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.text_content("#case-id")

    assert [after("Tab", "ArrowDown"), after("End"), after("k"), after("Home")] == [
        *("s2", "s4", "s1", "s3")
    ]
    assert page.get_attribute("#list", "aria-activedescendant") == "option-0"
    page.focus("input:checked")
    assert after("m", "j", "r") == "s2"
    assert page.evaluate("document.activeElement.value") == "1" and page.is_visible(".raw >> nth=0")
    assert after("/", "s", "4", "Enter") == "s4"
    assert page.evaluate("document.activeElement.id") == "list"


def test_themes_and_a_narrow_screen(visit, reports):
    page = visit(reports)
    colours = "[getComputedStyle(document.body).color, getComputedStyle(document.querySelector('svg text')).fill]"  # noqa: E501
    light = page.evaluate(colours)
    page.get_by_role("button", name="Dark").click()
    dark = page.evaluate(colours)
    assert light[0] == light[1] != dark[0] == dark[1]
    page.set_viewport_size({"width": 360, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size({"width": 1300, "height": 900})
    assert width == 360


def test_boxes_lie_on_the_padded_image_or_where_it_would_be(visit, tmp_path):
    Image.new("L", (200, 100), 128).save(tmp_path / "there.png")
    samples = [
        Sample(name, "[[0, 0.25, 0.5, 0.5]]", "[[0.5, 0.5, 1, 1]]", images=[image])
        for name in ("there", "vanished")
        for path in [str(tmp_path / f"{name}.png")]
        for image in [
            SentImage(name, path, "frontal", (200, 100), (200, 200), padding_px=(0, 50, 0, 50))
        ]
    ]
    run = run_of("a", samples, "boxes", "iou", box_dialect=boxes.choose("fractions").as_json())
    page = visit(report_of(tmp_path, run))

    def corners(selector):
        return page.eval_on_selector(
            selector, "it => ['x', 'y', 'width', 'height'].map(name => +it.getAttribute(name))"
        )

    assert corners("#images image") == [0, 50, 200, 100]
    assert corners(".box-R rect") == [100, 100, 100, 50]
    assert corners(".box-M rect") == [0, 50, 100, 50]
    decoded = "async it => { const copy = new Image(); copy.src = it.href.baseVal; await copy.decode(); return copy.width; }"  # noqa: E501
    assert page.eval_on_selector("#images image", decoded) == 200
    page.click("#next")
    assert "missing" in page.text_content("figcaption") and page.is_visible(".box-R")
    page.click("#boxes")
    assert not page.is_visible(".box-R")


def test_every_kind_of_task_is_shown(visit, tmp_path):
    options = Facts(("Mass", "Edema"))
    grounded = json.dumps([{"text": "Edema", "boxes": [[0.1, 0.1, 0.5, 0.5]]}])
    dialect = boxes.choose("fractions").as_json()
    kinds = {
        "choice": (Sample("1", "A", "B", facts=options), "accuracy", ["A. Mass"]),
        "diseases": (Sample("1", "Edema, mass", '["Edema"]'), "jaccard", ["Edema", "Mass"]),
        "zh-terms": (Sample("1", '["肺炎"]', '["肺炎"]'), "terms_f1", ["肺炎"]),
        "zh-report": (Sample("1", "咳嗽。发热。", "咳嗽。"), "rougeL_zh", ["咳嗽。", "发热。"]),
        "grounded": (Sample("1", "Edema. [[0.1, 0.1, 0.5, 0.5]]", grounded), "bleu1", ["Edema."]),
    }
    runs = [
        run_of("a", [sample], parser, metric, box_dialect=dialect)
        for parser, (sample, metric, _) in kinds.items()
    ]
    page = visit(report_of(tmp_path, *runs))
    for parser, (*_, lines) in kinds.items():
        page.select_option("[name=set]", label=parser)
        assert page.locator("#replies .text").all_text_contents() == lines
    assert page.locator(".box text").all_text_contents() == ["R1", "M1"]


def test_a_long_list_is_drawn_in_part_and_conditions_stand_side_by_side(visit, tmp_path):
    base = replace(invented(250), metrics=("bleu1",))
    runs = answered(base, "a", 1), answered(base, "a", 0, control="blank.1")
    page = visit(report_of(tmp_path, *runs))
    assert len(listed(page)) == 100
    page.press("#list", "End")
    assert page.get_attribute("[aria-selected=true]", "aria-posinset") == "250"
    page.select_option("[name=set]", index=1)
    assert page.get_by_role("radio").count() == 2
    assert "Gain from seeing the image" in page.text_content("#conditions")


def test_the_aggregates_work_without_the_viewer(visit, tmp_path):
    run = replace(answered(invented(4), "a", 1), metrics=("bleu1",))
    page = visit(report_of(tmp_path, run, form=redacted), "#theme")
    assert page.get_by_role("link").all_text_contents()[-2:] == ["Subgroups", "Methods"]
