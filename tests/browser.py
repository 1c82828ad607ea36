"""A real browser that can reach no host."""

import os
import shutil
import subprocess

import pytest


def browse(page, profile, *more):
    """What Chromium prints."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --window-size=1200,3400"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    own = [f"--user-data-dir={profile}", "--host-resolver-rules=MAP * ~NOTFOUND", *more]
    command = [browser, *flags.split(), *own, page.as_uri()]
    return subprocess.run(command, check=True, timeout=120, capture_output=True, text=True).stdout
