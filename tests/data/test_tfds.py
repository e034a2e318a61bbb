import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gaussjax import data
from gaussjax.train.reading import read_batches
from tests.data.test_sources import LABELS, PIXELS, assert_holds

pytestmark = pytest.mark.external


@pytest.fixture
def tfds(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    tfds = pytest.importorskip("tensorflow_datasets")
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    return tfds


def test_a_prepared_set_loads_whole_or_streams(tfds, tmp_path, monkeypatch):
    class Squares(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")
        pkg_dir_path = tmp_path

        def _info(self):
            image, label = tfds.features.Image(shape=(32, 32, 3)), tfds.features.ClassLabel
            features = tfds.features.FeaturesDict({"photo": image, "kind": label(num_classes=10)})
            return tfds.core.DatasetInfo(
                builder=self,
                features=features,
                supervised_keys=("photo", "kind"),
                disable_shuffling=True,
            )

        def _split_generators(self, manager):
            return {"test": self._generate_examples()}

        def _generate_examples(self):
            for i, (photo, kind) in enumerate(zip(PIXELS, LABELS.tolist(), strict=True)):
                path = tmp_path / f"{i}.png"
                Image.fromarray(photo).save(path)
                yield i, {"photo": path, "kind": kind}

    assert_holds(data.load("tfds:squares"), PIXELS, LABELS)
    assert_holds(data.load("tfds:squares", limit=2), PIXELS[:2], LABELS[:2])
    with pytest.raises(ValueError, match="no split 'train'; use test"):
        data.load("tfds:squares", "train")

    monkeypatch.setattr(data.tfds, "IN_MEMORY", 0)
    lazy, order = data.load("tfds:squares"), np.arange(12)[::-1].reshape(-1, 2)
    assert isinstance(lazy.images, data.ImageFiles)
    for rows, (images, labels) in zip(order, read_batches(lazy, order), strict=True):
        np.testing.assert_allclose(images, PIXELS[rows] / 255, atol=1e-7)
        np.testing.assert_array_equal(labels, LABELS[rows])


@pytest.mark.skipif("GAUSSJAX_TEST_DATA" not in os.environ, reason="it needs CIFAR-10")
def test_the_extra_is_enough_to_prepare_cifar10(tfds, monkeypatch):
    """TFDS's own builder runs on the real batches; only its download is stood in for."""
    root = Path(os.environ["GAUSSJAX_TEST_DATA"])
    monkeypatch.setattr(tfds.download.DownloadManager, "download_and_extract", lambda *_: root)
    ours, theirs = data.load(root / "cifar-10-batches-bin"), data.load("tfds:cifar10")
    assert theirs.class_names == ours.class_names

    def contents(found):  # TFDS shuffles
        return sorted(zip(map(bytes, found.images), found.labels.tolist(), strict=True))

    assert contents(theirs) == contents(ours)
