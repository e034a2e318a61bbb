"""A PyTorch twin of an 18-layer dense `ResNet`: the rival, and a check on our own model."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gaussjax.models.resnet import Block, ConvNorm, ResNet


def _tensor(variable: object) -> torch.Tensor:
    return torch.from_numpy(np.array(variable[...]))  # type: ignore[index]


def _conv_norm(unit: ConvNorm) -> nn.Module:
    size, _, inputs, outputs = unit.conv.kernel.shape
    biased = unit.conv.bias is not None
    assert isinstance(unit.conv.strides, int)
    conv = nn.Conv2d(inputs, outputs, size, unit.conv.strides, size // 2, bias=biased)
    conv.weight.data = _tensor(unit.conv.kernel).permute(3, 2, 0, 1).contiguous()
    if conv.bias is not None:
        conv.bias.data = _tensor(unit.conv.bias)
    if unit.norm is None:
        return conv
    norm = nn.BatchNorm2d(outputs)
    norm.weight.data, norm.bias.data = _tensor(unit.norm.scale), _tensor(unit.norm.bias)
    norm.running_mean, norm.running_var = _tensor(unit.norm.mean), _tensor(unit.norm.var)
    return nn.Sequential(conv, norm)


def _blur_pool(channels: int) -> nn.Module:
    """BlurPool in its cheapest form: three taps, with zero borders."""
    blur = nn.Conv2d(channels, channels, 3, 2, 1, groups=channels, bias=False)
    taps = torch.tensor([0.25, 0.5, 0.25])
    blur.weight.data = torch.outer(taps, taps).repeat(channels, 1, 1, 1)
    return blur.requires_grad_(False)


class _Block(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        first, second = block.layers
        inputs, outputs = first.conv.kernel.shape[2:]
        main, shortcut = [_conv_norm(first), nn.ReLU(inplace=True)], []
        if block.subsample is not None:
            main.append(_blur_pool(outputs))
            shortcut.append(_blur_pool(inputs))
        if block.projection is not None:
            shortcut.append(_conv_norm(block.projection))
        self.main = nn.Sequential(*main, _conv_norm(second))
        self.shortcut = nn.Sequential(*shortcut)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.main(x).add_(self.shortcut(x)).relu_()


class TorchResNet(nn.Module):
    """Copies a `resnet18` with strided or binomial subsampling. It takes channels first."""

    def __init__(self, model: ResNet) -> None:
        super().__init__()
        self.mean = nn.Buffer(_tensor(model.standardize.mean)[:, None, None])
        self.std = nn.Buffer(_tensor(model.standardize.std)[:, None, None])
        stem = [_conv_norm(model.stem), nn.ReLU(inplace=True)]
        self.body = nn.Sequential(*stem, *map(_Block, model.blocks))
        self.head = nn.Linear(model.head.in_features, model.head.out_features)
        self.head.weight.data = _tensor(model.head.kernel).T.contiguous()
        self.head.bias.data = _tensor(model.head.bias)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.body((images - self.mean) / self.std).mean((2, 3)))


class Runner:
    """Runs a twin on one batch, channels last, on a GPU if JAX uses one."""

    def __init__(
        self,
        net: nn.Module,
        images: np.ndarray,
        labels: np.ndarray,
        *,
        gpu: bool,
        sgd: bool = False,
    ) -> None:
        device = "cuda" if gpu else "cpu"
        torch.backends.cudnn.benchmark = True
        self.net = net.to(device, memory_format=torch.channels_last)  # type: ignore
        self.images = torch.from_numpy(images).to(device).permute(0, 3, 1, 2)
        self.labels = torch.from_numpy(labels).long().to(device)
        trained = [p for p in self.net.parameters() if p.requires_grad]
        self.optimizer = (
            torch.optim.SGD(trained, 1e-4, 0.9, fused=True)
            if sgd
            else torch.optim.Adam(trained, fused=True)
        )

    def predict(self) -> np.ndarray:
        with torch.inference_mode():
            return self.net.eval()(self.images).cpu().numpy()

    def step(self) -> float:
        self.optimizer.zero_grad()
        loss = functional.cross_entropy(self.net.train()(self.images), self.labels)
        loss.backward()
        self.optimizer.step()
        return loss.item()

    @staticmethod
    def runs_on(platform: str) -> bool:
        """Tells whether PyTorch can use the same kind of device as JAX."""
        return platform == "cpu" or (platform == "gpu" and torch.cuda.is_available())
