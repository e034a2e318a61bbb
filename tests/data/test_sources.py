import functools
import gzip
import hashlib
import http.server
import os
import struct
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gaussjax import data, shift
from gaussjax.data import cifar, mnist

PIXELS = np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(12, dtype=np.uint8) % 10


def assert_holds(dataset, pixels, labels):
    assert (dataset.images.dtype, dataset.labels.dtype) == (np.float32, np.int32)
    np.testing.assert_allclose(dataset.images, pixels / 255, atol=1e-7)
    np.testing.assert_array_equal(dataset.labels, labels)


@pytest.fixture
def batches(tmp_path):
    """Six batches of two images, each a label and then the red, green and blue planes."""
    folder = tmp_path / "cifar-10-batches-bin"
    folder.mkdir()
    names = [f"data_batch_{i}.bin" for i in range(1, 6)] + ["test_batch.bin"]
    for i, name in enumerate(names):
        rows = [[LABELS[j], *(PIXELS[j, ..., c] for c in range(3))] for j in (2 * i, 2 * i + 1)]
        (folder / name).write_bytes(b"".join(part.tobytes() for row in rows for part in row))
    return folder


@pytest.fixture
def archive(batches):
    path = batches.with_name("cifar-10-binary.tar.gz")
    with tarfile.open(path, "w:gz") as tar:
        tar.add(batches, batches.name)
    return path


@pytest.fixture
def idx(tmp_path):
    images = struct.pack(">4I", 2051, 12, 32, 32) + PIXELS[..., 0].tobytes()
    labels = struct.pack(">2I", 2049, 12) + LABELS.tobytes()
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    return tmp_path


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the test's folder on loopback, and gives downloads an empty cache."""
    monkeypatch.setenv("GAUSSJAX_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}/"
        httpd.shutdown()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_cifar_from_a_folder_its_parent_or_the_archive(batches, archive):
    for source in (batches, str(batches.parent), archive, f"CIFAR-10:{batches}"):
        assert_holds(data.load(source, "train"), PIXELS[:10], LABELS[:10])
        assert_holds(data.load(source), PIXELS[10:], LABELS[10:])


def test_cifar_file_names_in_any_case(batches):
    (batches / "test_batch.bin").rename(batches / "TEST_BATCH.BIN")
    assert_holds(data.load(batches), PIXELS[10:], LABELS[10:])


def test_cifar_by_name_downloads_once(archive, server, monkeypatch):
    monkeypatch.setattr(cifar, "URL", server + archive.name)
    monkeypatch.setattr(cifar, "CHECKSUM", sha256(archive))
    assert_holds(data.load("cifar10"), PIXELS[10:], LABELS[10:])
    archive.unlink()
    assert_holds(data.load("cifar10", "train", limit=3), PIXELS[:3], LABELS[:3])


def test_a_download_with_the_wrong_checksum_is_refused_and_not_kept(archive, server, monkeypatch):
    monkeypatch.setattr(cifar, "URL", server + archive.name)
    with pytest.raises(ValueError, match="does not match the known hash"):
        data.load("cifar10")
    assert not list((archive.parent / "cache").iterdir())


def test_a_failed_download_says_where_to_put_the_file(server, monkeypatch):
    monkeypatch.setattr(cifar, "URL", server + "absent.tar.gz")
    with pytest.raises(ValueError, match=r"put that file in .*cache"):
        data.load("cifar10")


def test_zero_padded_cifar_is_pillows_resize_in_a_black_frame(batches):
    images = data.load(f"cifar10-zp:{batches}").images
    red = Image.fromarray(PIXELS[10, ..., 0] / np.float32(255))
    expected = np.pad(np.asarray(red.resize((30, 30), Image.Resampling.BILINEAR)), 1)
    np.testing.assert_allclose(images[0, ..., 0], expected, atol=1e-5)
    np.testing.assert_array_equal(shift(images, (1, -1)), np.roll(images, (1, -1), (1, 2)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "lacks data_batch_3"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "data_batch_3.bin has 6145 bytes"),
        (lambda path: path.write_bytes(b"\xff" * 3073), "data_batch_3.bin has the label 255"),
    ],
)
def test_a_damaged_batch_is_named(batches, damage, message):
    damage(batches / "data_batch_3.bin")
    with pytest.raises(ValueError, match=message):
        data.load(batches, "train")


def test_a_cut_archive_is_named(archive):
    archive.write_bytes(archive.read_bytes()[:9000])
    with pytest.raises(ValueError, match="not a whole tar archive"):
        data.load(archive)


def test_mnist_gzipped_or_not(idx):
    assert_holds(data.load(idx), PIXELS[..., :1], LABELS)
    for path in list(idx.iterdir()):
        path.write_bytes(gzip.decompress(path.read_bytes()))
    assert_holds(data.load(idx), PIXELS[..., :1], LABELS)
    for path in list(idx.iterdir()):
        path.rename(path.with_name(path.stem.replace("-idx", ".idx").upper()))
    assert_holds(data.load(idx), PIXELS[..., :1], LABELS)


def test_mnist_by_name(idx, server, monkeypatch):
    monkeypatch.setattr(mnist, "URL", server)
    monkeypatch.setattr(mnist, "CHECKSUMS", {p.stem: sha256(p) for p in sorted(idx.glob("*.gz"))})
    assert_holds(data.load("mnist"), PIXELS[..., :1], LABELS)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-9], "damaged or cut short"),
        (lambda content: gzip.decompress(content)[:-9], "promises an array"),
        (lambda content: b"<html>", "not a 3-D IDX file"),
    ],
)
def test_a_damaged_idx_file_is_named(idx, damage, message):
    path = idx / "t10k-images-idx3-ubyte.gz"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name} .*{message}"):
        data.load(idx)


def test_synthetic_set_is_labelled_repeatable_and_balanced():
    test, train = data.load("synthetic"), data.load("synthetic", "train", limit=1000)
    assert "synthetic" in test.name
    assert np.bincount(test.labels).tolist() == [100] * 10
    np.testing.assert_array_equal(data.load("synthetic", limit=7).images, test.images[:7])
    assert test.fingerprint() != train.fingerprint()


def test_synthetic_set_is_too_hard_for_a_linear_model():
    test, train = data.load("synthetic"), data.load("synthetic", "train", limit=2000)
    x, y = (d.images.reshape(len(d), -1) - 0.5 for d in (train, test))
    weights = np.linalg.solve(x.T @ x + 10 * np.eye(x.shape[1]), x.T @ np.eye(10)[train.labels])
    assert np.mean((y @ weights).argmax(1) == test.labels) < 0.3


def test_mistakes_are_named(tmp_path):
    with pytest.raises(ValueError, match="'cifar100' does not exist; use a path, cifar10"):
        data.load("cifar100")
    with pytest.raises(ValueError, match="holds neither"):
        data.load(tmp_path)
    with pytest.raises(ValueError, match="use one of train, test"):
        data.load("synthetic", "val")


@pytest.mark.external
@pytest.mark.parametrize(
    ("folder", "shape", "first", "means"),
    [
        ("cifar-10-batches-bin", (50_000, 32, 32, 3), [6, 9, 9, 4, 1], [0.4914, 0.4822, 0.4465]),
        ("mnist", (60_000, 28, 28, 1), [5, 0, 4, 1, 9], [0.1307]),
    ],
)
def test_real_data_has_its_published_statistics(folder, shape, first, means):
    if "GAUSSJAX_TEST_DATA" not in os.environ:
        pytest.skip("set GAUSSJAX_TEST_DATA to a folder with CIFAR-10 and MNIST")
    path = Path(os.environ["GAUSSJAX_TEST_DATA"], folder)
    train = data.load(path, "train")
    assert (train.images.shape, train.labels[:5].tolist()) == (shape, first)
    np.testing.assert_allclose(train.images.mean((0, 1, 2), dtype=float), means, atol=1e-4)
    assert len(data.load(path)) == 10_000
