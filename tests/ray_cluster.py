"""Two Ray nodes on loopback, until standard input closes. A line there kills the second."""

import os
import sys
import tempfile

from ray._private.node import Node
from ray.cluster_utils import Cluster

assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"  # which keeps Ray to loopback
# The API server asks the clouds' metadata addresses where it is, even with usage statistics off.
Node.start_api_server = lambda *_, **__: None

with tempfile.TemporaryDirectory() as folder:
    os.environ["RAY_TMPDIR"] = folder
    cluster = Cluster()
    try:
        options = {"num_cpus": 2, "num_gpus": 0, "node_ip_address": "127.0.0.1", "resources": {"TPU": 0}}
        cluster.add_node(include_dashboard=False, no_monitor=True, **options)
        second = cluster.add_node(**options)
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
    finally:
        cluster.shutdown()
