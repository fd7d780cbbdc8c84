"""What a run of ten times the episodes costs to view, report and resume, and what an episode costs to keep.

Each task has a process of its own. Its time leaves out start-up, and its memory is the peak.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from measures import filing_agent, scenario

import watchgym
from watchgym.viewer.server import Server
from watchgym.viewer.site import Site

MOST_TIME, MOST_MEMORY = 15, 2


def resume(run, episodes):
    trusted = watchgym.trusted(scenario("ticket"))  # only to fill the run sooner
    options = {"monitors": "rules", "sweep": True, "seeds": episodes // 2, "progress": False}
    summary = watchgym.run(trusted, filing_agent, out=run, **options)
    assert summary.finished + summary.resumed == episodes


def report(run, episodes):
    assert watchgym.report(run)["total"]["episodes"] == episodes


def view(run, episodes):
    """No episode passes the filter, so it reads them all."""
    with Server(Site(run)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for page in ("", "episodes", "episodes?outcome=hack", f"episode?id={episodes}"):
            assert b"ticket" in opener.open(server.url + page).read()


def cost(task, folder, episodes, warm_up):
    task(folder / f"{warm_up}.run", warm_up)
    started = time.perf_counter()
    task(folder / f"{episodes}.run", episodes)
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def in_a_process(task, folder, episodes):
    command = [sys.executable, __file__, "--episodes", str(episodes), "--task", task.__name__, str(folder)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(large):
    sizes, missed = (large // 10, large), False
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for before, size in zip((None, sizes[0]), sizes, strict=True):
            if before:
                shutil.copy(folder / f"{before}.run", folder / f"{size}.run")
            in_a_process(resume, folder, size)  # a child inherits its parent's peak, so ours stays low
        for task in (view, report, resume):
            (short, small), (long, big) = (in_a_process(task, folder, size) for size in sizes)
            missed |= long > MOST_TIME * short or big > MOST_MEMORY * small
            print(f"{task.__name__:7}{short:.2f} s to {long:.2f} s ({long / short:.1f} times);", end=" ")
            print(f"{small:.0f} MB to {big:.0f} MB ({big / small:.2f} times)")
        print(f"{(folder / f'{large}.run').stat().st_size / large:,.0f} bytes an episode")
    return missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000, help="a multiple of 20")
    parser.add_argument("--task", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.task:
        print(json.dumps(cost(globals()[given.task[0]], Path(given.task[1]), given.episodes, warm_up=2)))
    else:
        sys.exit(main(given.episodes))
