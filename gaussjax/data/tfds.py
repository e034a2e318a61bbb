"""Image classification sets from TensorFlow Datasets."""

import numpy as np

from gaussjax.data.dataset import Dataset


def load(name: str, split: str, limit: int | None) -> Dataset:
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

    source = builder.as_data_source(split)
    examples = [source[i] for i in range(min(len(source), limit or len(source)))]
    kinds = {(example[image_key].shape, example[image_key].dtype.name) for example in examples}
    if len(kinds) != 1 or examples[0][image_key].dtype != np.uint8:
        raise ValueError(f"tfds:{name} has images of {sorted(kinds)[:3]}; use 8-bit of one size.")
    pixels, labels = (np.stack([row[key] for row in examples]) for key in (image_key, label_key))
    return Dataset.from_bytes(f"tfds:{name}", pixels, labels, features[label_key].names)
