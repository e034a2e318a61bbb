import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def start(folder, batch_size, devices=1, **variables):
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name("job.py"), folder, str(batch_size)],
        env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} | variables,
        stdout=subprocess.PIPE,
        text=True,
    )


def figures(process):
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def test_devices_and_hosts_give_one_devices_figures(tmp_path):
    """Batches of 10 divide between 2 hosts, but not among 4 devices; no audit batch divides."""
    expected = figures(start(tmp_path / "one", 10))
    np.testing.assert_allclose(figures(start(tmp_path / "four", 10, 4)), expected, 1e-3, 1e-6)
    np.testing.assert_allclose(figures(start(tmp_path / "four", 10, 1)), expected, 1e-3, 1e-6)

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cluster = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    cluster |= {"JAX_NUM_PROCESSES": "2", "no_proxy": "127.0.0.1"}
    hosts = [start(tmp_path / "two", 10, JAX_PROCESS_ID=i, **cluster) for i in "01"]
    try:
        for host in hosts:
            np.testing.assert_allclose(figures(host), expected, 1e-3, 1e-6)
    finally:
        hosts[1].kill()
