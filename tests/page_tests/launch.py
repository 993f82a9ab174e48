"""Starts a browser that calls nobody by itself, and whose microphone says one sentence over and over."""

import os
import shutil
import subprocess
import threading
import wave
from contextlib import ExitStack, contextmanager

from playwright.sync_api import sync_playwright
from serving import DATA

IS_FIREFOX = os.environ.get("SENSEVOX_BROWSER") == "firefox"
DOWNLOADS = "downloads"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
PREFERENCES = {
    "network.proxy.type": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "media.autoplay.default": 0,
    "media.navigator.permission.disabled": True,
    "media.navigator.streams.fake": False,
    "media.getusermedia.audio.processing.aec.enabled": False,
    "media.getusermedia.audio.processing.noise.enabled": False,
    "media.getusermedia.audio.processing.agc.enabled": False,
}


def write_microphone(path):
    with wave.open(str(DATA / "cases/a.wav")) as clip, wave.open(str(path), "wb") as microphone:
        microphone.setparams(clip.getparams())
        microphone.writeframes(bytes(32000) + clip.readframes(clip.getnframes()) + bytes(32000))


def find(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"{names[0]} is not on PATH"
    return found


def play(file, environment):
    """Until the server goes."""
    while subprocess.call(["paplay", "-d", "room", file], env=environment, stderr=subprocess.DEVNULL) == 0:
        pass


@contextmanager
def sound_server(folder):
    """Firefox's own fake microphone gives only a tone. This gives the environment for a server that plays the file."""
    environment = {**os.environ, "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
    environment |= {"PULSE_SERVER": f"unix:{folder}/socket", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
    modules = [
        "null-sink sink_name=speakers",
        "null-sink sink_name=room norewinds=1",
        "remap-source master=room.monitor",
        f"native-protocol-unix auth-anonymous=1 socket={folder}/socket",
    ]
    command = ["pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--log-level=info", "--log-target=stderr"]
    command += [f"--load=module-{module}" for module in modules]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("startup complete" in line for line in server.stderr), "pulseaudio did not start"
            threading.Thread(target=list, args=[server.stderr], daemon=True).start()
            threading.Thread(target=play, args=[folder / "microphone.wav", environment], daemon=True).start()
            yield environment
        finally:
            server.kill()


@contextmanager
def launched(folder):
    write_microphone(folder / "microphone.wav")
    with sync_playwright() as playwright, ExitStack() as stack:
        if IS_FIREFOX:
            (folder / DOWNLOADS).mkdir()
            browser = playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=find("firefox", "firefox-esr"),
                firefox_user_prefs=PREFERENCES | {"browser.download.dir": str(folder / DOWNLOADS)},
                downloads_path=folder / DOWNLOADS,
                env=stack.enter_context(sound_server(folder)),
            )
        else:
            browser = playwright.chromium.launch(
                executable_path=find("chromium", "chromium-browser"),
                args=[*FLAGS, f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}"],
                # Chromium will not start as root with its sandbox.
                chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            )
        stack.callback(browser.close)
        yield browser
