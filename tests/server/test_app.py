"""The web app in Chromium, whose fake camera plays simulated photos."""

import base64
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from snapspot.evaluation import camera, samples
from snapspot.evaluation.camera import Shot
from tests.server.conftest import BOOK, TOKEN, page_photo, product_file, product_photo

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
CLOSE = Shot(view=0.5, side=800, centre=(0.5, 0.5))

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def launch():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield lambda *flags: playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-gpu", *flags])


@pytest.fixture(scope="module")
def browser(launch, tmp_path_factory):
    video = tmp_path_factory.mktemp("camera") / "pages.mjpeg"
    video.write_bytes(page_photo(1, 0, CLOSE) * 20 + page_photo(2, 0, CLOSE) * 200)
    with launch("--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={video}") as chromium:
        yield chromium


@contextmanager
def opened(browser, server, fragment=f"#token={TOKEN}", **options):
    """A page that must raise no script error, break no content policy and ask no other site."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: server.url not in request.url and faults.append(request.url))
        page.goto(f"{server.url}/{fragment}")
        yield page
        assert not faults


def choose(page, button, **files):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()])


def choose_photo(page, content):
    choose(page, "Choose photo", **{"photo.jpg": content})
    return page.locator("#verdict")


def test_the_link_signs_in_and_a_photo_shows_its_sheet(browser, server):
    photo = camera.photograph(samples.page(0, 2), 3, "whole")
    with opened(browser, server, **PHONE) as page:
        expect(choose_photo(page, photo.jpeg)).to_contain_text("Pump manual, page 2")
        assert TOKEN not in page.url
        expect(page.get_by_role("link", name="Open example.com")).to_have_attribute("href", "https://example.com/pump")
        expect(page.locator(".words")).to_contain_text("2.1")
        expect(page.locator(".marked img")).to_have_js_property("naturalHeight", 480)
        drawn = [point.split(",") for point in page.locator("#outlines .region").get_attribute("points").split()]
        on_sheet = np.c_[np.array(drawn, float), np.ones(len(drawn))] @ photo.homography.T
        assert np.allclose(np.ptp(on_sheet[:, :2] / on_sheet[:, 2:], axis=0), np.ptp(photo.region, axis=0), atol=0.02)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.reload()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_wrong_token_is_refused_and_the_keyboard_signs_in(browser, server):
    with opened(browser, server, "#token=wrong") as page:
        expect(page.get_by_role("alert")).to_contain_text("not this server's token")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Find")).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Live camera")).to_be_focused()


def test_each_outcome_is_told_honestly_however_the_photo_came(browser, server):
    server.owner.put("/v1/items/again", files={"file": product_file(1)})
    give = """([kind, photo]) => {
        const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(atob(photo), (letter) => letter.charCodeAt(0))], "photo.jpg"));
        const Event = kind === "drop" ? DragEvent : ClipboardEvent;
        document.body.dispatchEvent(new Event(kind, { bubbles: true, dataTransfer: data, clipboardData: data }));
    }"""
    reason = server.owner.post("/v1/find", content=page_photo(9)).json()["reason"]
    with opened(browser, server) as page:
        verdict = choose_photo(page, b"not a picture")
        expect(verdict).to_contain_text("Cannot read that file")
        page.evaluate(give, ["drop", base64.b64encode(product_photo(1)).decode()])
        expect(verdict).to_contain_text("Could be any of 2")
        expect(page.get_by_role("article")).to_have_count(2)
        page.evaluate(give, ["paste", base64.b64encode(page_photo(9)).decode()])
        expect(verdict).to_have_text(f"Not found{reason}")
        expect(page.get_by_role("article")).to_have_count(0)
        page.get_by_role("button", name="Live camera").click()
        expect(verdict).to_contain_text("Camera not allowed")


@pytest.mark.parametrize("websockets", [True, False])
def test_the_live_camera_follows_the_page_and_its_spots_can_be_tapped(browser, server, websockets):
    if not websockets:
        server.service.cameras.limit = 0
    with opened(browser, server, permissions=["camera"], **PHONE) as page:
        traffic = []

        def listen(socket):
            socket.on("framesent", lambda _: traffic.append(">"))
            socket.on("framereceived", lambda _: traffic.append("<"))

        page.on("websocket", listen)
        page.get_by_role("button", name="Live camera").tap()
        expect(page.locator("#verdict")).to_contain_text("page 2")
        expect(page.locator("#outlines .region")).to_be_visible()
        page.locator("#pins").get_by_role("button", name="Exercise 1").tap(force=True)
        expect(page.get_by_role("dialog").get_by_role("link")).to_have_attribute("href", "https://example.com/1")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Stop camera").tap()
        assert page.evaluate("video.srcObject.getTracks()[0].readyState") == "ended"
    assert ("><" in "".join(traffic)) == websockets and ">>" not in "".join(traffic)


def test_the_camera_can_be_chosen(launch, server):
    with (
        launch("--use-fake-device-for-media-stream=device-count=2") as chromium,
        opened(chromium, server, permissions=["camera"]) as page,
    ):
        page.get_by_role("button", name="Live camera").click()
        page.get_by_role("combobox", name="Camera").select_option(label="fake_device_1")
        expect(page.get_by_role("button", name="Stop camera")).to_be_visible()
        assert page.evaluate("video.srcObject.getTracks()[0].label") == "fake_device_1"


def test_names_and_metadata_stay_text(browser, server):
    markup = "<img src=x onerror=alert(1)>"
    server.owner.patch(
        "/v1/items/tin.png", json={"metadata": {"name": markup, markup: markup, "url": "javascript:alert(1)"}}
    )
    with opened(browser, server) as page:
        expect(choose_photo(page, product_photo(1))).to_contain_text(markup)
        expect(page.locator("#results dd")).to_have_text([markup, "javascript:alert(1)"])
        expect(page.locator("a[href^=javascript], img[src=x]")).to_have_count(0)
        page.get_by_role("link", name="Collection").click()
        expect(page.locator("#items")).to_contain_text(markup)


def test_a_visitor_gets_the_search_alone(browser, start):
    with opened(browser, start(public=True, public_keys=frozenset(["title"])), "") as page:
        expect(choose_photo(page, page_photo(2))).to_contain_text("Pump manual, page 2")
        expect(page.get_by_role("navigation")).to_be_hidden()
        expect(page.locator("#results img, #results a")).to_have_count(0)


def test_a_wrong_token_is_named_on_a_public_server_too(browser, start):
    with opened(browser, start(public=True), "#token=not-the-token") as page:
        expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")


def test_a_slow_item_does_not_land_in_the_form_of_the_next(browser, server):
    with opened(browser, server) as page:
        held = []
        page.route("**/v1/items/tin.png", lambda route: held.append(route))
        page.get_by_role("link", name="Collection").click()
        page.get_by_role("link", name="tin.png").click()
        page.get_by_role("link", name="Back to the collection").click()
        page.get_by_role("link", name="Pump manual").click()
        expect(page.locator("#item-facts")).to_contain_text("pump.pdf")
        with page.expect_request_finished(lambda request: request.url.endswith("items/tin.png")):
            held[0].continue_()
        page.get_by_role("button", name="Next sheet").focus()
        for _ in range(2):
            page.keyboard.press("Enter")
        expect(page.locator("#sheet-picture")).to_have_attribute("alt", f"Sheet 3 of {BOOK}")
        expect(page.get_by_role("button", name="Next sheet")).to_be_focused()


def test_editing_one_field_leaves_the_others_as_they_are(browser, server):
    metadata = {"price": "4", "blank": "", " pad ": " x "}
    server.owner.patch("/v1/items/tin.png", json={"metadata": metadata})
    with opened(browser, server) as page:
        page.get_by_role("link", name="Collection").click()
        page.get_by_role("link", name="tin.png").click()
        page.get_by_role("textbox", name="price").fill("5")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#item-status")).to_have_text("Saved")
    assert server.owner.get("/v1/items/tin.png").json()["metadata"] == metadata | {"price": "5"}


def test_the_collection_adds_imports_exports_and_removes(browser, server):
    with opened(browser, server) as page:
        page.get_by_role("link", name="Collection").click()
        choose(page, "Add files", **{"jar.png": product_file(2), "tin.png": product_file(3), "bad.pdf": b"%PDF-1.4"})
        rows = page.get_by_role("list", name="Progress")
        expect(rows.locator(".problem")).to_contain_text("damaged")
        expect(rows).to_contain_text("Added, 1 sheet")
        page.get_by_role("button", name="Replace it").click()
        expect(rows).to_contain_text("Replaced")
        choose(page, "Import CSV", **{"shop.csv": b"file,name\njar.png,Honey\n"})
        expect(rows).to_contain_text("1 updated")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        assert b"Honey" in download.value.path().read_bytes()
        page.get_by_role("searchbox").fill("hon")
        expect(page.locator("#items li")).to_have_count(1)
        page.get_by_role("link", name="Honey").click()
        page.get_by_role("button", name="Remove", exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(page.locator("#count")).to_have_text("2 items")
    assert [item["id"] for item in server.owner.get("/v1/items").json()["items"]] == [BOOK, "tin.png"]


def test_spots_are_drawn_moved_typed_and_saved(browser, server):
    server.owner.patch(f"/v1/items/{BOOK}", json={"metadata": {"edition": 3}})
    before = server.owner.get(f"/v1/items/{BOOK}").json()
    with opened(browser, server) as page:
        page.get_by_role("link", name="Collection").click()
        page.get_by_role("link", name="Pump manual").click()
        page.get_by_role("button", name="Next sheet").click()
        expect(page.get_by_role("group", name="Spot 1")).to_be_visible()
        expect(page.locator("#sheet-picture")).to_have_js_property("complete", True)

        def drag(start, end):
            sheet = page.locator("#sheet").bounding_box()
            for (x, y), act in ((start, page.mouse.down), (end, page.mouse.up)):
                page.mouse.move(sheet["x"] + x * sheet["width"], sheet["y"] + y * sheet["height"], steps=3)
                act()

        drag((0.5, 0.3), (0.1, 0.1))
        page.keyboard.type("Figure 4")
        drag((0.3, 0.2), (0.4, 0.2))
        drag((0.6, 0.3), (0.8, 0.35))
        spot = page.get_by_role("group", name="Spot 2")
        spot.get_by_text("Position").click()
        spot.get_by_label("To sheet").fill("3")
        page.get_by_role("link", name="Back to the collection").click()
        page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#item-status")).to_have_text("Saved")
    after = server.owner.get(f"/v1/items/{BOOK}").json()
    box = pytest.approx([0.2, 0.1, 0.8, 0.35], abs=0.01)
    assert after["spots"] == [
        *before["spots"],
        {"first_page": 2, "last_page": 3, "box": box, "metadata": {"title": "Figure 4"}},
    ]
    assert after["metadata"] == before["metadata"]
