"""Other people's weights, and making a trained model steadier."""

from gaussjax.pretrained.conversion import antialias, project
from gaussjax.pretrained.recovery import recover, reestimate_batch_norm, suggested
from gaussjax.pretrained.timm import load

__all__ = ["antialias", "load", "project", "recover", "reestimate_batch_norm", "suggested"]
