import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
from flax import nnx
from PIL import Image
import gaussjax as g

x, rngs = np.ones((1, 8, 8, 3), "f4"), nnx.Rngs(0)
g.gaussian_filter(x, 1.0).block_until_ready()
Image.new("1", (12_000, 12_000)).save("huge.png")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for line in open(0):
    try:
        eval(line)
    except ValueError as error:
        print(error)
"""
REFUSED = {
    "g.gaussian_filter(x, 1e12)": "limit",
    "g.gaussian_filter(x, 1.0, radius=10**10)": "limit",
    "g.gaussian_upsample(x, 1e9)": "limit",
    "g.filter_bank(1e4)": "limit",
    "g.nn.GaussConv(3, 3, sigma=1e9, rngs=rngs)": "limit",
    "g.nn.GaussConv(512, 512, sigma=100, rngs=rngs).dense_kernel()": "limit",
    "g.audit.sweeps.shifts(10**6)": "at most",
    "g.data.load('.', preprocessing=g.data.Preprocessing(10**5))": "at most 8192",
    "g.data.load('.').images[0]": "huge.png cannot be read (it has over",
    "g.kernels.gram(np.ones((1, 512, 512, 3)))": "One pair",
    "g.spectral.conv_norm(np.ones((3, 3, 9, 9)), 999, mode='mirror', method='exact')": "limit",
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_input_past_a_limit_is_refused_within_a_gigabyte(tmp_path):
    options = {"input": "\n".join(REFUSED), "capture_output": True, "text": True, "cwd": tmp_path}
    result = subprocess.run([sys.executable, "-c", SCRIPT], **options)
    assert result.returncode == 0, result.stderr
    for line, expected in zip(result.stdout.splitlines(), REFUSED.values(), strict=True):
        assert expected in line
