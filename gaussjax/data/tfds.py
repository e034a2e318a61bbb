"""Image classification sets from TensorFlow Datasets."""

import dataclasses
import io
import math
from typing import Any

import numpy as np

from gaussjax.data.dataset import Dataset
from gaussjax.data.image_files import ImageFiles, Preprocessing

IN_MEMORY = 2**28  # values; a larger set is read as it is needed


def load(name: str, split: str, limit: int | None, preprocessing: Preprocessing) -> Dataset:
    """Reads a set through `tfds.data_source`, preparing it first if need be."""
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise ValueError(
            f'tfds:{name} needs the tfds extra; run pip install ".[tfds]" in the gaussjax folder.'
        ) from error

    try:
        builder = tfds.builder(name, file_format="array_record")
        builder.download_and_prepare()
    except tfds.core.DatasetNotFoundError as error:
        raise ValueError(f"TFDS has no data set {name!r}; check the name.") from error
    except ValueError as error:
        if "format is already set" not in str(error):
            raise
        raise ValueError(
            f"TFDS has prepared {name} in a format that cannot be read by row; set TFDS_DATA_DIR "
            "to another folder, where it will be prepared again."
        ) from error
    except ImportError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise ValueError(
            f"TFDS needs another package to prepare {name} ({cause}); install it."
        ) from error

    features = dict(builder.info.features.items())
    image_key, label_key = builder.info.supervised_keys or ("image", "label")
    if not (
        isinstance(features.get(image_key), tfds.features.Image)
        and isinstance(features.get(label_key), tfds.features.ClassLabel)
    ):
        raise ValueError(f"tfds:{name} has the features {list(features)}; use images with classes.")
    if split not in builder.info.splits:
        raise ValueError(
            f"tfds:{name} has no split {split!r}; use {', '.join(builder.info.splits)}."
        )

    source = builder.as_data_source(split, decoders={image_key: tfds.decode.SkipDecoding()})
    rows = range(min(len(source), limit or len(source)))
    labels = np.array([source[row][label_key] for row in rows], np.int32)
    *size, channels = features[image_key].shape
    if None not in size:
        preprocessing = Preprocessing((size[0], size[1]), crop_fraction=1.0)
    preprocessing = dataclasses.replace(preprocessing, channels=1 if channels == 1 else 3)
    files = ImageFiles([_Record(source, image_key, row) for row in rows], preprocessing)
    images = files[:] if None not in size and math.prod(files.shape) <= IN_MEMORY else files
    classes = features[label_key]
    # TFDS labels a hidden test set -1 throughout.
    known = None if (labels < 0).all() else labels
    return Dataset(f"tfds:{name}", images, known, classes.num_classes, tuple(classes.names))


@dataclasses.dataclass(frozen=True, slots=True)
class _Record:
    """An encoded image in a TFDS source, which opens as a file does."""

    source: Any
    key: str
    row: int

    def open(self, _: str) -> io.BytesIO:
        return io.BytesIO(self.source[self.row][self.key])

    def __str__(self) -> str:
        return f"TFDS's image {self.row}"
