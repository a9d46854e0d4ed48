"""Chromium opens the report of the students study, on a desktop and on a phone."""

import pytest


@pytest.fixture(scope="module")
def report(arbiter, plans, students_run, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("report") / "bundle"
    arbiter(students_run[0], "run", plans / "students.yaml", "--out", bundle)
    return (bundle / "report.html").as_uri()


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_loads_nothing_logs_nothing_and_fits_the_screen(browser, report, width):
    with browser.new_context(offline=True, viewport={"width": width, "height": 800}) as context:
        page, requests, complaints = context.new_page(), [], []
        context.on("request", lambda request: requests.append(request.url))
        # A load that the page's own policy blocks is no request, but the console tells of it.
        for event in ["console", "pageerror"]:
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.goto(report)
        page.locator("details").evaluate_all("all => all.forEach(it => it.open = true)")

        drawn = page.locator("figure img").evaluate_all("all => all.map(it => it.naturalWidth)")
        assert drawn and all(drawn)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (requests, complaints) == ([report], [])
