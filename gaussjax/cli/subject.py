"""The model that a command was given, and data to suit it."""

import dataclasses
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any, Self

from gaussjax import data, models, pretrained
from gaussjax.data.label_table import read_lines
from gaussjax.train import Recipe, Run
from gaussjax.train.validation import split_rows


@dataclasses.dataclass(frozen=True)
class Subject:
    """A model, what to call it, and the source of the data that it was trained on, if known."""

    name: str
    predict: Any
    source: str | None = None
    training_images: int | None = None

    @classmethod
    def load(cls, text: str) -> Self:
        """Opens a run folder, pretrained weights, or `module:function`."""
        path = Path(text).expanduser()
        if not path.exists() and re.fullmatch(r"[\w.]+:[\w.]+", text):
            return cls(text, _imported(text))
        is_hub_name = text.startswith("timm/") and not path.exists()
        if is_hub_name or path.is_file() or (path / "model.safetensors").exists():
            return cls(text, pretrained.load(text))
        if not path.exists():
            raise ValueError(
                f"{text} does not exist; use a run folder, timm/NAME, a safetensors file or "
                "module:function."
            )
        if not (path / "run.json").exists() and (inner := sorted(path.glob("*/run.json"))):
            raise ValueError(f"{text} holds several runs; pass one, such as {inner[0].parent}.")
        run = Run(path)
        settings = run.manifest["settings"]
        count = len(split_rows(settings["data"]["images"], Recipe(**settings["recipe"]))[0])
        trained_on = None if "conversion" in settings else count
        return cls(run.label, run.load_model(), run.manifest["source"], trained_on)

    @property
    def spec(self) -> models.Spec | None:
        return self.predict.spec if isinstance(self.predict, models.Network) else None

    def class_names(self, file: Path | None) -> tuple[str, ...]:
        """Returns the names in a file, one to a line, or else the model's own, if it has any."""
        if file is None:
            return (self.spec and self.spec.class_names) or ()
        names = tuple(line.strip() for line in read_lines(file) if line.strip())
        if self.spec and len(names) != self.spec.num_classes:
            raise ValueError(
                f"{file} has {len(names)} names, and the model {self.spec.num_classes} classes; "
                "give one name to a line, and nothing else."
            )
        return names

    def preprocessing(
        self, side: int | None, crop_fraction: float | None = None
    ) -> data.Preprocessing:
        """Returns the model's own way to resize a file, with the changes that were asked for."""
        own = (self.spec and self.spec.preprocessing) or data.Preprocessing(crop_fraction=1.0)
        size = own.size if side is None else (side, side)
        fraction = own.crop_fraction if crop_fraction is None else crop_fraction
        return dataclasses.replace(own, size=size, crop_fraction=fraction)

    def dataset(
        self, source: str | None, split: str, preprocessing: data.Preprocessing, **options: Any
    ) -> data.Dataset:
        """Loads the data, by default the model's own."""
        if (chosen := source or self.source) is None:
            raise ValueError(f"{self.name} does not name its data; pass --data.")
        dataset = data.load(chosen, split, preprocessing=preprocessing, **options)
        if source is None and split != "train" and not data.sources.has_splits(chosen, dataset):
            raise ValueError(f"{self.name} was trained on {chosen}; pass --data with other images.")
        if self.spec and (self.spec.in_channels, dataset.images.shape[-1]) == (3, 1):
            return dataclasses.replace(dataset, images=dataset.images[:].repeat(3, -1))
        return dataset


def _imported(name: str) -> Any:
    sys.path.insert(0, "")  # as `python -m` does
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{name} cannot be imported ({error}); run from its folder.") from error
    if not callable(found):
        raise ValueError(f"{name} is a {type(found).__name__}; name a function of images.")
    return found
