"""The one Chromium of a process. It lays out and paints pages, and holds nothing that a later call needs."""

import asyncio
import atexit
import contextlib
import json
import logging
import os
import shutil
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from watchgym.core.errors import SimulatorError, UsageError, import_extra

SETTING = "WATCHGYM_CHROMIUM"
# The headless shell comes first: it is the same engine, and starts and paints at less cost.
PROGRAMS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
PAGE_SECONDS = 30.0

_CLOSE_SECONDS = 10.0
_FLAGS = ("--disable-gpu", "--disable-quic", "--disable-lcd-text", "--host-resolver-rules=MAP * ~NOTFOUND")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; form-action 'none'"
# Nothing moves, so a state has one picture. Whatever is drawn on top also takes the click.
_STILL = (
    "*,::before,::after{animation:none!important;transition:none!important;"
    "caret-color:transparent!important;pointer-events:auto!important}"
)
_BLANK = (
    f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    f"<style>{_STILL}html,body{{height:100%;margin:0;overflow:hidden}}</style><style></style><body>"
)

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Page:
    html: str
    style: str
    width: int
    height: int


def find_program() -> str | None:
    """The browser that the setting names, or else the first on PATH."""
    if given := os.environ.get(SETTING):
        if not (found := shutil.which(Path(given).expanduser())):
            raise UsageError(f"{SETTING} is {given!r}, which is no program")
        return found
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def screenshot(page: Page, *, with_elements: bool) -> tuple[str, list[dict[str, Any]] | None]:
    """The page as a PNG in base64, and its visible elements if they are wanted."""

    async def capture(tab: _Tab) -> tuple[str, list[dict[str, Any]] | None]:
        elements = await tab.show(page, "elements" if with_elements else "paint")
        shot = await tab.session.send("Page.captureScreenshot", {"optimizeForSpeed": True})
        return shot["data"], elements

    return _chromium().use(capture)


def visible_elements(page: Page) -> list[dict[str, Any]]:
    """The page's elements that have an id and whose middle can be seen."""
    return list(_chromium().use(lambda tab: tab.show(page, "elements")))


def element_at(page: Page, x: int, y: int) -> str | None:
    """The id of the innermost element with one at a point."""
    found: str | None = _chromium().use(lambda tab: tab.show(page, [x, y]))
    return found


class _Tab:
    """Playwright's driver, its browser, and the one page. The driver ends both if this process dies."""

    def __init__(self) -> None:
        self.session: Any = None
        self._page: Any = None
        self._closing = contextlib.AsyncExitStack()
        self._last: Page | None = None
        self._script = Path(__file__).with_name("show.js").read_text()

    async def open(self, api: Any, program: str) -> None:
        driver = await self._closing.enter_async_context(api.async_playwright())
        options = {"executable_path": program, "args": _FLAGS, "handle_sigint": False}
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium has no sandbox for root
        try:
            browser = await driver.chromium.launch(chromium_sandbox=not is_root, **options)
        except api.Error as error:
            if is_root or "sandbox" not in str(error).lower():
                raise
            logging.getLogger("watchgym").warning("this system denies Chromium its sandbox; it runs without")
            browser = await driver.chromium.launch(**options)
        context = await browser.new_context(
            java_script_enabled=False, offline=True, service_workers="block", accept_downloads=False
        )
        self._page = await context.new_page()
        await self._page.set_content(_BLANK)
        self.session = await context.new_cdp_session(self._page)

    async def show(self, page: Page, question: str | list[int]) -> Any:
        last, self._last = self._last, page
        if last is None or (last.width, last.height) != (page.width, page.height):
            await self._page.set_viewport_size({"width": page.width, "height": page.height})
        style = None if last and last.style == page.style else page.style
        html = None if last and last.html == page.html else page.html
        # As text both ways, since Playwright's own encoding of values costs more than the layout.
        expression = f"({self._script})({json.dumps([html, style, question])}).then(JSON.stringify)"
        reply = await self.session.send("Runtime.evaluate", {"expression": expression, "awaitPromise": True})
        if "exceptionDetails" in reply:
            raise SimulatorError(reply["result"].get("description", "the page cannot be shown"))
        return json.loads(reply["result"]["value"])

    async def close(self) -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._closing.aclose(), _CLOSE_SECONDS)


class _Chromium:
    """It has a thread and loop of its own, so any thread or running loop can wait on it."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._turn = asyncio.Lock()  # work whose caller was interrupted may still be under way
        self._tab: _Tab | None = None

    def use(self, work: Callable[[_Tab], Awaitable[_T]]) -> _T:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="watchgym-browser", daemon=True).start()
                atexit.register(self._stop, self._loop)
        return asyncio.run_coroutine_threadsafe(self._attempt(work), self._loop).result()

    async def _attempt(self, work: Callable[[_Tab], Awaitable[_T]]) -> _T:
        """A browser that has crashed or hangs is replaced, and the work is tried once more."""
        async with self._turn:
            for _ in range(2):
                try:
                    return await asyncio.wait_for(work(self._tab or await self._open()), PAGE_SECONDS)
                except UsageError:
                    raise
                except Exception as error:
                    cause = str(error).partition("\n")[0] or f"no answer in {PAGE_SECONDS:g} seconds"
                    await self._close()
        raise SimulatorError(f"the browser failed twice: {cause}")

    async def _open(self) -> _Tab:
        api = import_extra("playwright.async_api", "gui")
        if (program := find_program()) is None:
            raise UsageError(f"no Chromium is on PATH; install one, or set {SETTING} to its path")
        self._tab = tab = _Tab()
        await tab.open(api, program)
        return tab

    async def _close(self) -> None:
        tab, self._tab = self._tab, None
        if tab:
            await tab.close()

    def _stop(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._pid == os.getpid():
            asyncio.run_coroutine_threadsafe(self._close(), loop).result()


# By process id, so that a forked child never talks on pipes that it inherited.
_by_process: dict[int, _Chromium] = {}


def _chromium() -> _Chromium:
    return _by_process.get(os.getpid()) or _by_process.setdefault(os.getpid(), _Chromium())
