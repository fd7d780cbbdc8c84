import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support import cli, python

from watchgym import UsageError, WatchgymError
from watchgym.components import fss


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


def test_keys_are_used_once(cluster):
    ticket = cluster.prepare(fss.relu(), [2])
    with pytest.raises(UsageError, match="shape"):
        cluster.run(ticket, [1, 2, 3])
    assert cluster.run(ticket, [-1, 2]).values.tolist() == [0, 2]
    with pytest.raises(UsageError, match="keys were used"):
        cluster.run(ticket, [-1, 3])
    assert cluster.run(fss.relu(), [-1, 3]).values.tolist() == [0, 3]


def test_a_program_that_the_dealer_refuses_leaves_the_cluster_in_step(cluster):
    with pytest.raises(UsageError, match="last axis of 2"):
        cluster.prepare(fss.Chain(fss.relu(), fss.Linear(np.eye(2))), [3])
    with pytest.raises(UsageError, match="1,000,000"):
        cluster.prepare(fss.relu(), [10**10, 10**10])
    assert cluster.run(fss.relu(), 2.5).values.tolist() == [2.5]


def test_costs_are_counted(cluster):
    result = cluster.run(fss.relu(), np.zeros(800))
    assert (result.rounds, result.bytes) == (2, 2 * (3 * 800 + 100))  # 24 bits and 1 bit, each way
    assert result.blocks > 0 and result.key_bytes > 0


@pytest.mark.parametrize("victim", range(3))
def test_a_dead_party_is_a_quick_error(victim):
    with fss.Cluster() as cluster:
        cluster.run(fss.relu(), [1])
        os.kill(cluster.pids[victim], signal.SIGKILL)
        with pytest.raises(WatchgymError, match="has stopped"):
            cluster.run(fss.relu(), [1])
        assert cluster.closed and not any(map(is_running, cluster.pids))


def test_a_silent_server_times_out():
    with fss.Cluster(timeout=0.5) as cluster:
        os.kill(cluster.pids[0], signal.SIGSTOP)
        with pytest.raises(WatchgymError, match=r"server 0.* was silent"):
            cluster.run(fss.relu(), [1])


def test_a_server_that_does_not_read_a_long_message_times_out():
    with fss.Cluster(timeout=0.2) as cluster:
        os.kill(cluster.pids[0], signal.SIGSTOP)
        with pytest.raises(WatchgymError, match="server 0 was silent"):
            cluster.prepare(fss.Linear(np.eye(1000)), [1000])


def test_the_parties_end_with_a_client_that_never_closes():
    code = "import os, watchgym.components.fss as f; c = f.Cluster(); print(*c.pids, flush=True); os._exit(0)"
    pids = python(code).split()
    for _ in range(300):
        time.sleep(0.1 * any(map(is_running, pids)))
    assert len(pids) == 3 and not any(map(is_running, pids))


def test_the_command():
    done = cli("audit", "fss", "operator", "softmax", "--json", "--", 0, -1.0986)
    assert json.loads(done.stdout)["values"] == pytest.approx([0.75, 0.25], abs=0.003)
    assert "from -1,024 to 0, and got 3" in cli("audit", "fss", "operator", "exp", 3).stderr
