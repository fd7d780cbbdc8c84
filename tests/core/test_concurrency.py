from support import python

PRESSED_ELSEWHERE = """
import asyncio, signal, threading
from watchgym.core.concurrency import run_sync
async def work():
    await asyncio.sleep(0.1)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)
    await asyncio.sleep(30)
    print("went on")
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_sync(work())
except KeyboardInterrupt:
    print("stopped")
"""


def test_ctrl_c_is_heard_when_another_thread_receives_it():
    assert python(PRESSED_ELSEWHERE) == "stopped"
