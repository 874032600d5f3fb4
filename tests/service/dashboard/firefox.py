"""An ordinary Firefox, driven by its own protocol, Marionette. Playwright needs a Firefox of its own making."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.deployment import wait_for

# With no names to look up, Firefox can reach nothing of its own accord.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
SECONDS = 60


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()
        self._call("NewSession", timeouts={"implicit": 1000 * SECONDS})
        self._call("SetWindowRect", width=1280, height=1000)

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def _call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert not error, error["message"]
        return result

    def find(self, xpath):
        """Waits for the element."""
        [element] = self._call("FindElement", using="xpath", value=xpath)["value"].values()
        return element

    def goto(self, url):
        self._call("Navigate", url=url)

    def wait_for_text(self, text):
        self.find(f"//main[contains(., '{text}')]")

    def click(self, label):
        self._call("ElementClick", id=self.find(f"//button[. = '{label}']"))

    def type(self, xpath, text):
        self._call("ElementSendKeys", id=self.find(xpath), text=text)


@contextmanager
def open_firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("There is no `firefox-esr`")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command, port = [program, "--headless", "--marionette", "--profile", profile], profile / "MarionetteActivePort"
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}) as process:
        try:
            address = "127.0.0.1", int(wait_for(lambda: port.exists() and port.read_text()))
            with socket.create_connection(address, 2 * SECONDS) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.kill()
