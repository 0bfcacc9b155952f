import pytest

from rsmdist.report.page import render
from rsmdist.results.rows import ranked
from tests.report.made_up import METRIC

pytestmark = pytest.mark.slow
CLASSES = ["<script>alert(1)</script>", "W" * 120, "<img src=x onerror=alert(1)> café"]


@pytest.mark.parametrize("width", [375, 1280])
def test_the_page_fits_and_users_text_stays_text(seeded, browser, width):
    seeded.classes, seeded.name = CLASSES, "a_long_name" * 9
    for row in ranked(seeded.rows, METRIC)[-1]:
        row.outcome = {"error": f"<h1>{'/a/long/path' * 20}"}
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("dialog", events.append)
    page.on("pageerror", events.append)
    page.set_content(render(seeded))
    page.get_by_text("The winner's settings").click()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    # These need no scrolling of their own either.
    whole = "#winner, #rivals, #effects, #classes, .plot img, #parallel img, #failures"
    for element in page.locator(f"{whole}, #leaderboard .winner td:nth-child(-n+5):visible").all():
        box = element.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= width, element.inner_text()
    scales = "[...document.querySelectorAll('.plot img')].map(i => i.width / i.naturalWidth)"
    assert min(page.evaluate(scales)) > 0.75  # so their text has 10 pixels
    assert all(name in page.inner_text("#classes") for name in CLASSES)
    assert page.locator("h1").count() == 1 and not events


def test_a_column_sorts_as_numbers(seeded, browser):
    page = browser.new_page()
    page.set_content(render(seeded))
    column = page.locator("#leaderboard th").all_inner_texts().index("hidden") + 1
    page.get_by_role("button", name="hidden", exact=True).click()
    cells = page.locator(f"#leaderboard td:nth-child({column})")
    assert cells.all_inner_texts() == ["12"] * 6 + ["2"] * 6
