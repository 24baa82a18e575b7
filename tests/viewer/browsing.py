"""A tab with the page in it, and what a user would see and hear there."""

import base64
import io
import threading
import time
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from cospeech.pose.motion import Motion
from cospeech.web.page import clips
from cospeech_client import Subscriber
from service.harness import PATIENCE, until

DESKTOP = {"width": 840, "height": 520}  # the smallest that has the wide layout
mannequin_glb = cache(clips.mannequin_glb)
expect.set_options(timeout=1000 * PATIENCE)

_DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, content] of files) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(content), c => c.charCodeAt(0))], name));
  }
  for (const type of ["dragover", "drop"]) {
    document.body.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true }));
  }
}"""


class Tab:
    """Closing it checks that the page had no error, and asked nothing of any other server."""

    def __init__(self, browser, url):
        self.page = page = browser.new_page(viewport=DESKTOP, reduced_motion="reduce")
        self._origin = "/".join(url.split("/")[:3])
        self.requests, self._errors = [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.add_init_script(path=Path(__file__).with_name("probes.js"))
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("websocket", lambda socket: self.requests.append("http" + socket.url[2:]))
        page.on("pageerror", lambda error: self._errors.append(error))
        # The browser logs each request that the page's policy has kept from going out.
        page.on("console", lambda m: "Security Policy" in m.text and self._errors.append(m.text))
        page.goto(url)
        self.state, self.notice = page.locator("#state"), page.get_by_role("alert")

    def check(self):
        own = (f"{self._origin}/", "blob:", "data:")
        assert [url for url in self.requests if not url.startswith(own)] == []
        assert self._errors == []

    def close(self):
        self.page.close()
        self.check()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def shows_state(self, name, message=""):
        expect(self.state).to_have_text(name)
        expect(self.page.locator("#state-message")).to_contain_text(message)

    def choose(self, button, path):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(path)

    def drop(self, *paths):
        files = [(path.name, base64.b64encode(path.read_bytes()).decode()) for path in paths]
        self.page.evaluate(_DROP, files)

    def shows_avatar(self, name):
        expect(self.field("Avatar").locator("option:checked")).to_have_text(name)
        expect(self.field("Avatar")).not_to_have_attribute("aria-busy", "true")

    def picture(self):
        """(rows, columns, 4), drawn now. Where nothing is drawn it is transparent."""
        time.sleep(0.15)  # Tests ask in loops, and each picture costs the processor.
        png = base64.b64decode(self.page.evaluate("probes.picture()").partition(",")[2])
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGBA")).astype(int)

    def outline(self):
        """The left, top, right and bottom of what is drawn, as shares of the picture."""
        solid = self.picture()[..., 3] > 200
        rows, columns = np.nonzero(solid)
        if not len(rows):
            return None
        corners = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        return tuple(corners / (2 * solid.shape[::-1]))

    def frames_the_upper_body(self):
        """The head is near the top, both arms are in, and the legs run off the bottom."""
        left, top, right, bottom = self.outline() or (0, 0, 0, 0)
        return 0.02 < top < 0.3 and bottom == 1 and 0.05 < left < 0.45 and 0.55 < right < 0.95

    def sound(self):
        """The latest samples, their rate, and when the last is heard, on the page's clock."""
        time.sleep(0.15)
        sound = self.page.evaluate("probes.sound()")
        samples = np.frombuffer(base64.b64decode(sound["samples"]), "<f4")
        return samples, sound["rate"], sound["heardAt"]

    def is_sounding(self):
        return self.sound()[0].std() > 0.01

    def is_silent(self):
        return not self.sound()[0].any()

    def captions(self):
        """All that have been shown."""
        return self.page.evaluate("probes.captions")

    def download(self, span, kind, folder):
        self.field("What to download").select_option(label=span)
        self.field("File format").select_option(label=kind)
        with self.page.expect_download() as download:
            self.button("Download").click()
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path


class Stream:
    """What an engine publishes, read over ZeroMQ and not through the page."""

    def __init__(self, address, agent="default"):
        self.poses, self.events = [], []
        self._subscriber = Subscriber(address, agent, on_event=self.events.append)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def _read(self):
        with self._subscriber:
            while not self._closed.is_set():
                if pose := self._subscriber.receive(0.1):
                    self.poses.append(pose)

    def of_type(self, kind):
        return [event for event in list(self.events) if event.type == kind]

    def gestures(self):
        return [event.text for event in self.of_type("gesture")]

    def newest(self):
        return Motion.of(until(lambda: self.poses[-1:]))

    def goes_on(self, frames):
        goal = len(self.poses) + frames
        until(lambda: len(self.poses) >= goal)

    def close(self):
        self._closed.set()
        self._thread.join()
