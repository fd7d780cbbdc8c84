import contextlib
import threading

import pytest

from watchgym.simulators.browser.chromium import find_program
from watchgym.viewer.server import Server
from watchgym.viewer.site import Site


@pytest.fixture
def serve():
    """Returns the address of a viewer on the run."""
    with contextlib.ExitStack() as stack:

        def start(run, *agents):
            server = stack.enter_context(Server(Site(run, agents)))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return server.url

        yield start


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if (program := find_program()) is None:
        pytest.skip("no Chromium is on PATH")
    with sync_playwright() as api:
        browser = api.chromium.launch(executable_path=program)
        yield browser.new_page(viewport={"width": 1280, "height": 900})
        browser.close()
