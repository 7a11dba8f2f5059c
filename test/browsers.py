"""Real browsers, driven over WebDriver BiDi as a person would use them. They resolve no name."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from itertools import count

import pytest

PATIENCE_S = 60
ENTER, TAB = "\ue007", "\ue004"
_QUIET = "gpu quic background-networking component-update sync dev-shm-usage"
_PROGRAMS = {"chromium": ["chromedriver"], "firefox": ["firefox-esr", "firefox"]}
_FIREFOX = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}


def _start(engine, folder):
    program = next(filter(None, map(shutil.which, _PROGRAMS[engine])), None)
    if program is None:
        pytest.skip(f"needs {_PROGRAMS[engine][0]}")
    words = [program, "--port=0"]
    if engine == "firefox":
        lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in _FIREFOX.items()]
        (folder / "user.js").write_text("\n".join(lines))
        words = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            words,
            env=environment | {"HOME": str(folder)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def until(condition, describe=str, patience_s=PATIENCE_S):
    deadline_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, describe()
        time.sleep(0.1)
    return result


@contextmanager
def open_browser(engine, folder):
    websocket = pytest.importorskip("websocket")
    process, log = _start(engine, folder), folder / "log"
    try:
        listening = r"(?:successfully on port |BiDi listening on ws://127.0.0.1:)(\d+)"
        port = until(lambda: re.search(listening, log.read_text()), log.read_text)[1]
        wanted, address = {"acceptInsecureCerts": True}, f"ws://127.0.0.1:{port}/session"
        if engine == "chromium":
            flags = ["--headless", "--no-first-run", f"--user-data-dir={folder}/profile"]
            flags += [f"--disable-{feature}" for feature in _QUIET.split()]
            flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            flags += ["--js-flags=--expose-gc", "--enable-precise-memory-info"]
            flags += ["--no-sandbox"] * (os.geteuid() == 0)
            wanted |= {"webSocketUrl": True, "goog:chromeOptions": {"args": flags}}
            body = json.dumps({"capabilities": {"alwaysMatch": wanted}}).encode()
            with fetch(f"http://127.0.0.1:{port}/session", body) as reply:
                address += f"/{json.load(reply)['value']['sessionId']}"
        link = websocket.create_connection(
            address, PATIENCE_S, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        browser = Browser(link)
        if engine == "firefox":
            browser.call("session.new", capabilities={"alwaysMatch": wanted})
        browser.call("session.subscribe", events=["log.entryAdded"])
        yield browser
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def fetch(url, body=None, headers=(), context=None):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    request = urllib.request.Request(url, body, dict(headers))
    return urllib.request.build_opener(*handlers).open(request, timeout=PATIENCE_S)


class Browser:
    def __init__(self, link):
        self._link, self._ids, self.errors = link, count(1), []

    def call(self, method, **parameters):
        number = next(self._ids)
        self._link.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._link.recv())).get("id") != number:
            if message["params"].get("type") == "javascript":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    @contextmanager
    def page(self, url, width=1280, height=800, kind="window"):
        """It fails if one of its scripts has."""
        page = Page(self, self.call("browsingContext.create", type=kind)["context"])
        self.errors.clear()
        try:
            page.call("browsingContext.setViewport", viewport={"width": width, "height": height})
            page.call("browsingContext.navigate", url=url, wait="complete")
            yield page
            assert not self.errors, self.errors
        finally:
            page.call("browsingContext.close")


class Page:
    def __init__(self, browser, context):
        self._browser, self._context = browser, context

    def call(self, method, **parameters):
        return self._browser.call(method, context=self._context, **parameters)

    def value(self, expression):
        """`one` and `all` find elements."""
        finders = (
            "one = (s) => document.querySelector(s), all = (s) => [...document.querySelectorAll(s)]"
        )
        reply = self._browser.call(
            "script.evaluate",
            expression=f"(async ({finders}) => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def text(self, selector="body"):
        """Of what is displayed."""
        shown = f"all({json.dumps(selector)}).filter((each) => each.checkVisibility())"
        return "\n".join(self.value(f"{shown}.map((each) => each.innerText ?? each.textContent)"))

    def until(self, condition):
        return until(condition, lambda: f"{self._browser.errors}\n{self.text()}")

    def shows(self, words, selector="body"):
        self.until(lambda: words in self.text(selector))

    def spot(self, selector, across=0.5, down=0.5):
        """On the screen, after scrolling there."""
        element = f"one({json.dumps(selector)})"
        self.until(lambda: self.value(f"{element}?.checkVisibility()"))
        box = self.value(
            f"({element}.scrollIntoView({{block: 'nearest'}}), {element}.getBoundingClientRect())"
        )
        self.value("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])

    def _perform(self, source):
        self.call("input.performActions", actions=[source])

    def point(self, *spots, by="mouse", pressed=True):
        """A click or a tap at one spot, or a drag through several."""
        first, *rest = ({"type": "pointerMove", "x": x, "y": y, "duration": 50} for x, y in spots)
        down, up = (
            [{"type": kind, "button": 0}] * pressed for kind in ("pointerDown", "pointerUp")
        )
        actions = [first, *down, *rest, *up]
        self._perform(
            {"type": "pointer", "id": by, "parameters": {"pointerType": by}, "actions": actions}
        )

    def click(self, selector, by="mouse"):
        self.point(self.spot(selector), by=by)

    def type(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._perform({"type": "key", "id": "keys", "actions": actions})

    def screenshot(self, origin="viewport"):
        return base64.b64decode(
            self.call("browsingContext.captureScreenshot", origin=origin)["data"]
        )

    def pdf(self):
        """On A4, and without backgrounds, as browsers print by default."""
        return base64.b64decode(
            self.call("browsingContext.print", page={"width": 21, "height": 29.7})["data"]
        )


def pdf_pages(content):
    """The text of each."""
    program = shutil.which("pdftotext") or pytest.skip("needs pdftotext")
    text = subprocess.run([program, "-raw", "-", "-"], input=content, capture_output=True).stdout
    return [" ".join(page.split()) for page in text.decode().split("\f")[:-1]]
