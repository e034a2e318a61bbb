import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image


def peak_bytes(folder, count):
    """Trains on links to one picture, each 0.2 MB once it is read."""
    Image.fromarray(np.full((16, 16, 3), 99, np.uint8)).save(folder / "one.png")
    for number in range(count):
        path = folder / str(count) / "ab"[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(folder / "one.png")
    command = [sys.executable, "-m", "gaussjax", "train", "--data", folder / str(count)]
    command += [
        "--model",
        "vgg-mnist",
        "--width",
        "1",
        "--epochs",
        "1",
        "--image-size",
        "128",
        "--batch-size",
        "32",
    ]
    command += ["--shift-images", "0", "--out", folder / f"run{count}"]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the units of ru_maxrss differ")
def test_memory_is_flat_at_ten_times_the_images(tmp_path):
    small, large = peak_bytes(tmp_path, 1100), peak_bytes(tmp_path, 11_000)
    assert large - small < 0.1 * 9900 * 128 * 128 * 3 * 4
