"""Nothing overlaps or is cut, on a phone or on paper. The browser's own boxes, and the PDF's, are the evidence."""

import re
from itertools import combinations

import pypdfium2
import pytest

from tests.firefox import firefox_page
from tests.reports import result_of
from uplift_assets.report.page import report_html

FAULTS = """() => {
  const texts = [], faults = [];
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const parent = node.parentElement, text = node.textContent.trim(), range = document.createRange();
    if (!text || parent.closest("option") || getComputedStyle(parent).visibility === "hidden") continue;
    range.selectNode(node);
    const frame = parent.closest("svg")?.getBoundingClientRect() || { left: 0, right: 390, top: -1e9, bottom: 1e9 };
    for (const box of range.getClientRects()) {
      if (box.left < frame.left - 1 || box.right > frame.right + 1
        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1)
        faults.push(`cut: ${text}`);
      texts.push({ text, box, owner: parent.closest("text") || node });
    }
  }
  texts.forEach((one, at) => texts.slice(0, at).forEach((other) => {
    const across = Math.min(one.box.right, other.box.right) - Math.max(one.box.left, other.box.left);
    const down = Math.min(one.box.bottom, other.box.bottom) - Math.max(one.box.top, other.box.top);
    if (across > 1 && down > 3 && one.owner !== other.owner) faults.push(`${one.text} over ${other.text}`);
  }));
  for (const area of document.querySelectorAll(".nsewdrag"))
    if (area.getBoundingClientRect().width < 140) faults.push(`${area.closest("figure").id} is squeezed`);
  return document.documentElement.scrollWidth > 390 ? [...faults, "it scrolls sideways"] : faults;
}"""
TEXTS = "() => [...document.querySelectorAll('%s')].map((each) => each.textContent)"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with firefox_page(tmp_path_factory.mktemp("firefox")) as page:
        yield page


def pieces_of(sheet):
    """Each run of text, with its left, bottom, right and top."""
    text = sheet.get_textpage()
    boxes = [text.get_rect(at) for at in range(text.count_rects())]
    return [(said, box) for box in boxes if (said := text.get_text_bounded(*box).strip())]


def overlap(one, other):
    return min(min(one[2], other[2]) - max(one[0], other[0]), min(one[3], other[3]) - max(one[1], other[1]))


def assert_fits_on_a_phone_and_on_a4(page, path):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(path.as_uri())
    assert page.evaluate(FAULTS) == []

    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto(path.as_uri())
    headings, numbers, titles = (page.evaluate(TEXTS % each) for each in ("h2, h3", "td.number span", ".xtitle"))
    printed = ""
    for sheet in pypdfium2.PdfDocument(page.pdf(format="A4")):
        pieces = pieces_of(sheet)
        assert [said for said, box in pieces if box[0] < 25 or box[2] > sheet.get_width() - 25] == []
        assert [(a, b) for (a, one), (b, other) in combinations(pieces, 2) if overlap(one, other) > 2] == []
        assert min(pieces, key=lambda piece: piece[1][1])[0] not in headings
        printed += re.sub(r"\s", "", sheet.get_textpage().get_text_range())
    assert [text for text in numbers + titles if re.sub(r"\s", "", text) not in printed] == []


def written(name, folder):
    (path := folder / "report.html").write_text(report_html(result_of(name)), encoding="utf-8")
    return path


@pytest.mark.parametrize("name", ["discounts", "long_names", "twelve_arms", "no_model", "withheld", "forecasts"])
def test_in_chromium(name, page, tmp_path):
    assert_fits_on_a_phone_and_on_a4(page, written(name, tmp_path))
    assert page.problems == []


@pytest.mark.parametrize("name", ["long_names", "twelve_arms"])
def test_in_firefox(name, firefox, tmp_path):
    assert_fits_on_a_phone_and_on_a4(firefox, written(name, tmp_path))


def test_the_faults_would_be_seen(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(written("withheld", tmp_path).as_uri())
    page.add_style_tag(content="h1 { margin-top: -36px; white-space: nowrap; letter-spacing: 1em }")
    assert {"cut: Mend the data first", "it scrolls sideways"} < set(page.evaluate(FAULTS))
