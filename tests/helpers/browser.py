"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import contextlib
import json
import os
import select
import shutil
import subprocess
import time

import pytest

PATIENCE = 60
"""Seconds after which the browser is taken to hang."""
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--allow-file-access-from-files",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextlib.contextmanager
def chromium(profile):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None or os.name != "posix":
        pytest.skip("needs chromium on PATH, and POSIX pipes")
    flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    # Chromium reads commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Navigated(Exception):
    """The page went away before it answered."""


class Tab:
    """`errors` and `requests` are those of the page that was opened last."""

    def __init__(self, process):
        self._process, self._unread, self._sent, self._session = process, b"", 0, {}
        self.errors, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._sent:
            event, details = message.get("method"), message.get("params")
            if event == "Network.requestWillBeSent":
                self.requests.append(details["request"]["url"])
            elif event == "Runtime.exceptionThrown" or (
                event == "Log.entryAdded" and details["entry"]["level"] == "error"
            ):
                self.errors.append(details)
        if "navigated" in message.get("error", {}).get("message", ""):
            raise Navigated
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has stopped"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def resize(self, width, height):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def open(self, path, fragment=""):
        self.call("Page.navigate", url="about:blank")
        self.errors, self.requests = [], []
        self.call("Page.navigate", url=path.as_uri() + fragment)
        self.wait_for("location.protocol === 'file:' && document.readyState === 'complete'")

    def reload(self):
        self.run("window.stale = true")
        self.call("Page.reload")
        self.wait_for("!window.stale && document.readyState === 'complete'")

    def go_back(self):
        with contextlib.suppress(Navigated):
            self.run("history.back()")

    def set_scheme(self, scheme):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def run(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            with contextlib.suppress(Navigated):
                if self.run(f"Boolean({condition})"):
                    return
            assert not self.errors
            assert time.monotonic() < deadline, f"never true: {condition}"
            time.sleep(0.02)

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def hover(self, selector):
        x, y = self.run(f"""{{
            const target = document.querySelector({json.dumps(selector)});
            target.scrollIntoView({{block: "center", inline: "center"}});
            const box = target.getClientRects()[0];
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return x, y

    def click(self, selector):
        """With the mouse, so that a covered or hidden element is missed."""
        x, y = self.hover(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        self.run(f"{{const box = document.querySelector({json.dumps(selector)}); box.focus(); box.select()}}")
        self.call("Input.insertText", text=text)

    def press(self, key):
        code = {"Tab": 9, "Enter": 13}.get(key, 0)  # The browser's own actions go by the code.
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code)

    def style(self, selector, name):
        return self.run(f"getComputedStyle(document.querySelector({json.dumps(selector)})).{name}")

    def is_in_view(self, selector):
        """Whether the element is what one sees near both ends of its diagonal."""
        return self.run(f"""{{
            const target = document.querySelector({json.dumps(selector)});
            const box = target.getBoundingClientRect();
            [[box.left + 4, box.top + 4], [box.right - 4, box.bottom - 4]].every(
                (point) => target.contains(document.elementFromPoint(...point)));
        }}""")

    def choose(self, selector, value):
        self.run(f"""{{
            const menu = document.querySelector({json.dumps(selector)});
            menu.value = {json.dumps(value)};
            menu.dispatchEvent(new Event("change"));
        }}""")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
