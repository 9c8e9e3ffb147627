import base64
import shutil

import pytest
from field import NASTY, file_of, view
from playwright.sync_api import expect, sync_playwright
from support import poster

from airglance import Sender

DROP = """(data) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "a.jpg"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
FROM_ELSEWHERE = """async ([url, frame]) => {
  const tried = (path, options) => fetch(url + path, options).then((r) => r.type, () => "failed");
  const body = new Uint8Array(frame);
  await tried("/api/frames?device=x", { method: "POST", mode: "no-cors", body });
  await tried("/api/items?label=p1", { method: "DELETE" });
  const image = Object.assign(new Image(), { src: `${url}/api/photos/1` });
  return [await tried("/api/items"), await image.decode().then(() => "seen", () => "failed")];
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_the_whole_page_works_on_a_phone(browser, serve, camera, tmp_path):
    site, asked, errors = serve(require_token=True), [], []
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: dialog.accept())

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto(site.url)
    page.fill("#token", site.token_path.read_text())
    page.press("#token", "Enter")
    expect(page.locator("#drop")).to_be_visible()
    page.evaluate(DROP, base64.b64encode(file_of(view(3))).decode())
    expect(page.locator("#cost")).to_contain_text("2.79 s")
    expect(page.locator("#proof")).to_contain_text("No keypoints in 50 bytes: it takes 52")
    page.select_option("#link", "lorawan:region=eu868,dr=5")
    expect(page.locator("#cost")).to_contain_text("242 B")
    expect(page.locator("#verdict")).to_have_text("p3")
    assert page.locator("#pair line").count() > 5 and fits()
    page.press("#size", "Home")
    expect(page.locator("#size-text")).to_have_text("1 byte")
    expect(page.locator("#pair line")).to_have_count(0)
    assert float(page.inner_text("#confidence")) < 0.9

    page.click("nav >> text=Gallery")
    page.fill("#label", NASTY)
    page.set_input_files("#add", {"name": "a", "mimeType": "", "buffer": file_of(poster(30))})
    expect(page.locator("#items li")).to_have_count(13)
    page.locator("#items li", has=page.get_by_text("p1", exact=True)).get_by_text("Remove").click()
    expect(page.locator("#items li")).to_have_count(12)
    assert "p1" not in site.parts.live.index.labels() and fits()

    page.click("nav >> text=Sightings")
    expect(page.locator("#no-sightings")).to_be_visible()
    name = "<b>gate</b>"
    tokens = [site.parts.tokens.issue(device, "camera") for device in (name, "barn")]
    gate, barn = (Sender(camera, site.url, tmp_path / token, token=token) for token in tokens)
    with gate, barn:
        gate.send(view(30))
        barn.send(view(40))
        expect(page.locator("#feed strong")).to_have_text(["No match", NASTY])
        page.click("text=Ask for a picture")
        expect(page.locator("#feed")).to_contain_text("when it next listens")
        barn.poll()
        assert list(barn.flush()) == []
    page.fill("#feed input", "fox")
    page.click("#feed >> text=Enrol")
    expect(page.locator("#feed strong")).to_have_text(["fox", NASTY])
    page.locator("#devices button", has_text=name).click()
    expect(page.locator("#feed strong")).to_have_text([NASTY])
    with page.expect_download() as download:
        page.click("#export")
    assert len(download.value.path().read_text().splitlines()) == 2
    assert fits() and not errors and not page.evaluate("window.hacked")
    assert all(url.startswith((site.url, "blob:", "data:")) for url in asked)


def test_another_site_cannot_drive_the_server_through_the_browser(browser, site, receiver):
    page = browser.new_page()
    page.goto(receiver.url)
    assert page.evaluate(FROM_ELSEWHERE, [site.url, [0, 1, 2]]) == ["failed", "failed"]
    assert site.get("sightings") == [] and site.get("items")["total"] == 12
    assert 'airglance_http_refusals_total{status="403"} 4.0' in site.http.get("/metrics").text
