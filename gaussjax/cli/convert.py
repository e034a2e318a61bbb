"""`gaussjax convert`."""

import dataclasses
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from gaussjax.train.recipe import Recipe

if TYPE_CHECKING:
    from gaussjax.models import ResNet

_HELD_OUT = 1000


@dataclasses.dataclass(frozen=True)
class Convert:
    """Make a trained model steadier, with no labels. The original is left as it is."""

    model: tyro.conf.Positional[str]
    """A run folder, timm/NAME or a safetensors file."""
    out: Path
    """The new run folder."""
    data: str | None = None
    """Typical images: a folder, or any source that train takes; by default the run's own."""
    method: Literal["antialias", "project", "both"] = "antialias"
    """Gaussian subsampling, Gaussian-derivative kernels, or both."""
    sigma: float | None = None
    """The width of the subsampling's Gaussian; by default 1, or 0.5 with few images."""
    kernel_sigma: float = 0.763
    """The width of the Gaussian that kernels are projected on."""
    epochs: int = 1
    """Passes of distillation. With 0, at most batch norm changes."""
    learning_rate: float | None = None
    """Adam's step size, at its peak; by default it follows the number of images."""
    shift_penalty: float | None = None
    """The weight of the shift penalty; by default 8."""
    batch_size: int | None = None
    """Images in each step; by default 64, or 16 for images over 64 pixels a side."""
    images: int | None = None
    """Use only this many images."""
    image_size: int | None = None
    """The side that a folder's images are brought to; by default the model's own."""
    seed: int = 0
    """Fixes the order of the batches and the random shifts."""

    def run(self) -> None:
        from gaussjax import models, pretrained
        from gaussjax.cli.subject import Subject
        from gaussjax.data.sources import absolute
        from gaussjax.report.progress import progress_bar
        from gaussjax.report.tables import markdown_table
        from gaussjax.train import Run
        from gaussjax.train.step import model_state
        from gaussjax.train.validation import split_rows

        subject = Subject.load(self.model)
        if not isinstance(subject.predict, models.ResNet):
            raise ValueError(f"{self.model} is no ResNet; use gaussjax.pretrained in Python.")
        dataset = subject.dataset(
            self.data,
            "train",
            subject.preprocessing(self.image_size),
            limit=self.images,
            labels=False,
        )
        sigma, recipe = self._plan(*pretrained.suggested(dataset.images))
        training_rows, validation_rows = split_rows(len(dataset), recipe)
        model, residuals = self._changed(subject.predict, sigma)

        settings = {
            "architecture": dataclasses.asdict(model.spec),
            "recipe": dataclasses.asdict(recipe),
            "data": {"images": len(dataset), "data_fingerprint": dataset.fingerprint()},
            "conversion": {"original": _fingerprint(subject.predict), "method": self.method},
        }
        source = absolute(self.data) if self.data else subject.source
        about = {"model": f"{subject.name}, converted", "data": dataset.name, "source": source}
        with Run.claim(self.out, settings, about) as run:
            if not run.history:
                images = dataset.take(training_rows).images
                bar = progress_bar("recovering")
                model = pretrained.recover(model, subject.predict, images, recipe, progress=bar)
                held_out = dataset.take(validation_rows[:_HELD_OUT]).images
                scores = _scores(subject.predict, model, held_out)
                run.save(model_state(model), [{"epoch": 1, **scores, "residuals": residuals}])
            scores = run.history[0]

        if residuals:
            rows = [[path, f"{residual:.1%}"] for path, residual in residuals.items()]
            print(f"{markdown_table(['Layer', 'Residual'], rows)}\n")
        print(
            f"On {scores['images']} held-out image(s), Δ1 went from "
            f"{scores['delta1_before']:.1%} to {scores['delta1_after']:.1%}, and "
            f"{scores['agreement']:.1%} kept their class.\n"
            f"The model is in {self.out}; gaussjax audit --against compares it with the original."
        )

    def _plan(self, sigma: float, recipe: Recipe) -> tuple[float, Recipe]:
        """Lays the user's choices over the suggested ones."""
        names = ("epochs", "learning_rate", "shift_penalty", "batch_size", "seed")
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.method != "antialias" or (self.sigma or 0) > sigma:
            given["freeze_batch_norm"] = False  # the old statistics would no longer fit
        recipe = dataclasses.replace(recipe, **given)
        recipe.check(least_epochs=0)
        return sigma if self.sigma is None else self.sigma, recipe

    def _changed(self, model: ResNet, sigma: float) -> tuple[ResNet, dict[str, float]]:
        from gaussjax import pretrained

        if self.method != "project":
            model = pretrained.antialias(model, sigma)
        if self.method == "antialias":
            return model, {}
        return pretrained.project(model, self.kernel_sigma)


def _fingerprint(model: ResNet) -> str:
    return hashlib.sha256(model.head.kernel[...].tobytes()).hexdigest()


def _scores(original: ResNet, converted: ResNet, images: Any) -> dict[str, float]:
    from gaussjax import shift_sensitivity

    before, after = (shift_sensitivity(model, images) for model in (original, converted))
    return {
        "images": len(images),
        "agreement": float((before.predictions == after.predictions).mean()),
        "delta1_before": before.delta1,
        "delta1_after": after.delta1,
    }
