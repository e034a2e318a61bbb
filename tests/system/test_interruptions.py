import resource
import signal
import subprocess
import sys
import time

import chex
import numpy as np
import pytest
from flax import nnx

from gaussjax.train import Run

pytestmark = pytest.mark.slow
EPOCHS = 100


@pytest.fixture
def train(tmp_path):
    """Starts `gaussjax train` on a job whose time goes mostly on saving."""
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "set.npz", x=rng.random((400, 2, 2, 1)), y=np.arange(400) % 2)

    def start(name, epochs=EPOCHS):
        command = [sys.executable, "-m", "gaussjax", "train", "--data", tmp_path / "set.npz"]
        command += f"--model vgg-mnist --width 8 --epochs {epochs} --batch-size 4 --flip".split()
        command += ["--shift-images", "0", "--out", tmp_path / name]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    return start


def wait_for_an_epoch(process):
    assert any(" loss " in line for line in process.stderr), "the run ended before an epoch"


def test_20_kills_change_nothing(tmp_path, train):
    assert train("whole").communicate() and Run(tmp_path / "whole").epoch == EPOCHS
    rng, folder, torn = np.random.default_rng(0), tmp_path / "killed", 0
    interval = np.median([row["seconds"] for row in Run(tmp_path / "whole").history])
    for kill in range(20):
        with train("killed") as process:
            wait_for_an_epoch(process)
            while kill % 2 and process.poll() is None and not any(folder.glob("*/*tmp*")):
                time.sleep(0.001)  # half the kills wait for a save to begin
            time.sleep(rng.uniform(0, interval) / (1 + 3 * (kill % 2)))
            process.kill()
        torn += any(folder.glob("*/*tmp*"))
    assert torn >= 3
    train("killed").communicate()
    runs = Run(tmp_path / "whole"), Run(folder)
    whole, killed = ([row | {"seconds": 0} for row in run.history] for run in runs)
    assert killed == whole
    chex.assert_trees_all_equal(*(nnx.state(run.load_model()) for run in runs))


def test_ctrl_c_and_a_full_disk_say_so_and_destroy_nothing(tmp_path, train):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    with train("run", 20) as process:
        wait_for_an_epoch(process)
        process.send_signal(signal.SIGINT)
        assert "gaussjax: interrupted" in process.stderr.read()
    assert process.returncode == 130
    saved = Run(tmp_path / "run").history

    process = train("run", 20)  # a write past this size fails, as when the disk fills midway
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    errors = process.communicate()[1]
    assert "gaussjax: The checkpoint cannot be written" in errors
    assert Run(tmp_path / "run").history == saved
    train("run", 20).communicate()
    assert Run(tmp_path / "run").epoch == 20
