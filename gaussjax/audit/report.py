"""Everything that an audit found, and the comparison of two."""

import dataclasses
from typing import Any

import numpy as np

from gaussjax.audit.estimate import Estimate
from gaussjax.audit.layers import LayerError, most_to_blame
from gaussjax.audit.outcome import Outcome


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `measure`.

    Attributes:
        outcomes: What each test found, by name.
        predictions: The class of each unchanged image.
        labels: The true classes, if they were given.
        layers: The per-layer profile, for an NNX model.
        seed: That of the random perturbations.
        fingerprint: Identifies the images.
    """

    outcomes: dict[str, Outcome]
    predictions: np.ndarray
    labels: np.ndarray | None
    layers: list[LayerError]
    seed: int
    fingerprint: str

    @property
    def headline(self) -> dict[str, Estimate]:
        """Δ1 and Δ2 if a test covers the paper's protocol, and the error if there are labels."""
        rates = {}
        for outcome in self.outcomes.values():
            if outcome.sweep.name in ("shift", "gaussnet") and "nearest" in outcome.sweep.protocol:
                row = outcome.rows()[0]
                rates = {"delta1": row["flip_rate"], "delta2": row["any_flip"]}
        if self.labels is not None:
            rates["error"] = Estimate.over_images(self.predictions != self.labels)
        return rates

    @property
    def instability(self) -> np.ndarray:
        """The share of all views that changed each image's class."""
        return np.concatenate([outcome.flips for outcome in self.outcomes.values()], 1).mean(1)

    def constants(self, of: str = "logit") -> dict[str, float]:
        """Returns the least constants that fit what was seen, of the `logit` or `feature` map Φ.

        `C` is Definition 3's, ‖ΔΦ‖ ≤ C |s|. In ‖ΔΦ‖ ≤ (C1 ‖∇τ‖∞ + C2 ‖τ‖∞) ‖x‖, `C2` alone covers
        the shifts and `C1` alone the other warps. The true constants can only be larger.
        """
        found: dict[str, float] = {}
        for outcome in self.outcomes.values():
            drift, norms = getattr(outcome, f"{of}_drift"), outcome.field_norms
            is_shift = outcome.sweep.offsets is not None
            if drift is None or norms is None or not (is_shift or outcome.sweep.reference is None):
                continue
            size = outcome.image_norm[:, None]
            scales = {"C": norms[..., 0], "C2": norms[..., 0] * size}
            for name, scale in (scales if is_shift else {"C1": norms[..., 1] * size}).items():
                ratio = np.divide(drift, scale, out=np.zeros_like(drift), where=scale > 0).max()
                found[name] = max(found.get(name, 0), float(ratio))
        return found

    def summary(self) -> dict[str, Any]:
        """Returns everything but the per-image results, ready for JSON."""
        blamed = most_to_blame(self.layers)
        return _plain(
            {
                "images": len(self.predictions),
                "seed": self.seed,
                **self.headline,
                "tests": {name: test.summary(self.labels) for name, test in self.outcomes.items()},
                "constants": {of: self.constants(of) for of in ("logit", "feature")},
                "layers": [dataclasses.asdict(layer) for layer in self.layers],
                "most_to_blame": blamed and blamed.name,
            }
        )

    def __repr__(self) -> str:
        rates = "".join(f", {name} {rate}" for name, rate in self.headline.items())
        return f"Report({len(self.predictions)} images, {', '.join(self.outcomes)}{rates})"


def compare(first: Report, second: Report) -> dict[str, Any]:
    """Returns the second model's rates minus the first's, with 95% intervals, ready for JSON.

    The intervals are paired: both models saw the same views, so an image that is hard for both
    adds no uncertainty.
    """
    if _conditions(first) != _conditions(second):
        raise ValueError("The two audits differ; use the same images, labels, tests and seed.")
    differences: dict[str, Any] = {"tests": {}}
    for name, a in first.outcomes.items():
        change = second.outcomes[name].flips.astype(int) - a.flips
        differences["tests"][name] = [
            {"size": size, "flip_rate": Estimate.of_difference(change[:, views].mean(1))}
            for size, views in a.groups.items()
        ]
    if first.labels is not None:
        wrong = [(report.predictions != report.labels).astype(int) for report in (first, second)]
        differences["error"] = Estimate.of_difference(wrong[1] - wrong[0])
    return _plain(differences)


def _conditions(report: Report) -> tuple:
    sweeps = [outcome.sweep for outcome in report.outcomes.values()]
    tests = {sweep.name: (sweep.protocol, sweep.parameters.tolist()) for sweep in sweeps}
    labels = None if report.labels is None else report.labels.tolist()
    return report.fingerprint, report.seed, tests, labels


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
