"""What `gaussjax convert` gains, on our CIFAR-10 `resnet18` and on timm's ResNet-18."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from experiments.cells import Cell
from experiments.options import main
from experiments.study import Study
from gaussjax import audit, data, models, pretrained
from gaussjax.audit.estimate import Estimate
from gaussjax.bench.results import describe_machine
from gaussjax.cli.convert import Convert
from gaussjax.report.tables import markdown_table
from gaussjax.train import Run
from gaussjax.train.run import write_json

TIMM = "timm/resnet18.a1_in1k"


@dataclasses.dataclass(frozen=True)
class Conversions(Study):
    """The options of this script."""

    photos: Path | None = None
    """A folder of ImageNet photos. Every other one is for recovery, and the rest are scored."""


def on_cifar(study: Conversions) -> dict[str, Any]:
    run, folder = study.train(Cell("resnet18")), study.runs / study.preset / "resnet18_converted"
    Convert(str(run.folder), folder).run()
    test = data.load(run.manifest["source"], "test")
    return _compared(run.load_model(), Run(folder).load_model(), test)


def on_photos(study: Conversions) -> dict[str, Any]:
    if study.photos is None:
        return {}
    original = pretrained.load(TIMM)
    photos = data.load(study.photos, preprocessing=original.spec.preprocessing, classes=())
    images = photos.take(slice(0, None, 2)).images
    sigma, recipe = pretrained.suggested(images)
    converted = pretrained.recover(pretrained.antialias(original, sigma), original, images, recipe)
    return _compared(original, converted, photos.take(slice(1, None, 2)))


def conversion(study: Conversions) -> None:
    cases = {"resnet18, CIFAR-10": ("cifar10", on_cifar), f"{TIMM}, photos": ("photos", on_photos)}
    rows = []
    for name, (file, run) in cases.items():
        path = study.output(f"conversion_{file}.json")
        if not path.exists() and not study.draw and (record := run(study)):
            write_json(path, {**describe_machine(), **record})
        if path.exists():
            record = json.loads(path.read_bytes())
            for stage in ("original", "converted"):
                found = record[stage]
                rates = [
                    Estimate(**found[key]) if key in found else "" for key in ("delta1", "error")
                ]
                drift = found["tests"]["gaussnet"]["sizes"][0]["logit_drift"]["value"]
                rows.append([name, stage, f"{found['images']:,}", *rates, f"{drift:.1%}"])
    table = markdown_table(["Model", "Stage", "Images", "Δ1", "Error", "Logit drift"], rows)
    study.publish("conversion.md", f"# Conversion\n\n{table}")


def _compared(original: models.ResNet, converted: models.ResNet, test: data.Dataset) -> dict:
    before, after = (
        audit.measure(
            models.fold_batch_norm(model), test.images, test.labels, tests="gaussnet", profile=False
        )
        for model in (original, converted)
    )
    difference = audit.compare(before, after)
    return {"original": before.summary(), "converted": after.summary(), "difference": difference}


if __name__ == "__main__":
    main(conversion, Conversions())
