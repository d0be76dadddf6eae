"""Run by test_ray.py: one study on a local cluster of two nodes, and again in this process."""

import os
import secrets
import signal
import sys
from pathlib import Path

os.environ |= {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: stay on loopback, and probe nothing
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_TOKEN": secrets.token_hex(),  # or else Ray writes one into the home folder
    "RAY_TMPDIR": sys.argv[1],
}

import gymnasium as gym
import ray
from ray._private.node import Node
from ray.cluster_utils import Cluster

import worldmodel as wm

HERE, DRIVER = Path(sys.argv[1]), os.getpid()


class DiesOnce(gym.Wrapper):
    def __init__(self):
        super().__init__(gym.make("FrozenLake-v1"))
        self.steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 120 and os.getpid() != DRIVER:
            (HERE / f"node-{ray.get_runtime_context().get_node_id()}").touch()
            if not (HERE / "killed").exists():
                (HERE / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return self.env.step(action)


def add_node(name, **more):
    cluster.add_node(
        num_cpus=1,
        num_gpus=0,
        node_ip_address="127.0.0.1",
        plasma_store_socket_name=str(HERE / f"{name}-store"),
        raylet_socket_name=str(HERE / f"{name}-raylet"),
        **more,
    )


# Even with the dashboard and usage stats off, this server asks cloud metadata addresses.
Node.start_api_server = lambda *arguments, **options: None
cluster = Cluster()
study = {"envs": DiesOnce, "agents": ["q-learning", "random"], "seeds": 2, "steps": 200}
try:
    add_node("head", include_dashboard=False)
    add_node("other")
    wm.compare(**study, out=HERE / "away", ray=cluster.address)
finally:
    cluster.shutdown()
wm.compare(**study, out=HERE / "home", workers=0)
