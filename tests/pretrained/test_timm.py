import json
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from gaussjax import audit, data, models, pretrained
from tests import reference as ref


def tiny_weights():
    """A ResNet of width 2, with one block to a stage, under timm's names."""
    weights = {"fc.weight": ref.weights(5, 16), "fc.bias": ref.weights(5)}
    units = [("conv1", "bn1", (2, 3, 7, 7))]
    for stage, (before, after) in enumerate([(2, 2), (2, 4), (4, 8), (8, 16)], start=1):
        block = f"layer{stage}.0"
        units.append((f"{block}.conv1", f"{block}.bn1", (after, before, 3, 3)))
        units.append((f"{block}.conv2", f"{block}.bn2", (after, after, 3, 3)))
        if stage > 1:
            units.append((f"{block}.downsample.0", f"{block}.downsample.1", (after, before, 1, 1)))
    for conv, norm, shape in units:
        weights[f"{conv}.weight"] = ref.weights(*shape)
        for name in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{name}"] = ref.noise(shape[0], seed=len(name)) + 0.5
        weights[f"{norm}.num_batches_tracked"] = np.zeros((), np.int64)
    return weights


def test_a_local_file_is_read_with_its_config(tmp_path):
    weights = tiny_weights()
    save_file(weights, tmp_path / "model.safetensors")
    config = {"architecture": "resnet18", "pretrained_cfg": {"input_size": [3, 64, 48]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    model = pretrained.load(tmp_path)
    assert model.spec.preprocessing == data.Preprocessing((64, 48), 0.95)
    assert (
        model.blocks[1].layers[0].conv.kernel[0, 2, 1, 3]
        == weights["layer2.0.conv1.weight"][3, 1, 0, 2]
    )
    np.testing.assert_array_equal(model.stem.norm.var[...], weights["bn1.running_var"])
    assert model.stem.norm.use_running_average

    (tmp_path / "config.json").write_text('{"architecture": "resnetblur18"}')
    with pytest.raises(ValueError, match="is 'resnetblur18'"):
        pretrained.load(tmp_path)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("layer2.0.bn1.bias", None, "lacks layer2.0.bn1.bias"),
        ("fc.weight", None, "lacks fc.weight"),
        ("layer1.0.se.fc1.bias", np.ones(2), "unused key layer1.0.se.fc1.bias"),
        ("bn1.bias", np.ones(3), r"bn1.bias of shape \(3,\)"),
    ],
)
def test_any_key_that_does_not_fit_is_an_error(tmp_path, key, value, message):
    weights = {k: v for k, v in (tiny_weights() | {key: value}).items() if v is not None}
    save_file(weights, tmp_path / "w.safetensors")
    with pytest.raises(ValueError, match=message):
        pretrained.load(tmp_path / "w.safetensors")


def test_a_pickle_or_a_missing_file_is_refused(tmp_path):
    (tmp_path / "w.pth").write_bytes(b"\x80\x02}q\x00.")
    with pytest.raises(ValueError, match="not a whole safetensors file"):
        pretrained.load(tmp_path / "w.pth")
    with pytest.raises(ValueError, match="does not exist"):
        pretrained.load("weights/model.safetensors")


@pytest.mark.external
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_logits_and_audit_are_timms_on_real_photos(name):
    if "GAUSSJAX_TEST_DATA" not in os.environ:
        pytest.skip("needs real photos")
    import timm
    import torch
    from PIL import Image

    theirs = timm.create_model(name, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(theirs)
    ours = pretrained.load(f"timm/{name}")
    folder = Path(os.environ["GAUSSJAX_TEST_DATA"], "photos")
    photos = data.load(folder, limit=16, preprocessing=ours.spec.preprocessing)
    transform = timm.data.create_transform(**config)
    inputs = [transform(Image.open(folder / file).convert("RGB")) for file in photos.files]
    mean, std = (torch.tensor(config[key]) for key in ("mean", "std"))

    @torch.no_grad()
    def on_host(images):
        return theirs(((torch.from_numpy(images) - mean) / std).permute(0, 3, 1, 2))

    with torch.no_grad():
        ref.assert_close(ours(photos.images[:]), theirs(torch.stack(inputs)), 1e-4)
    first, second = (
        audit.measure(predict, photos.images[:2], tests="rotate", profile=False).outcomes["rotate"]
        for predict in (on_host, models.fold_batch_norm(ours))
    )
    ref.assert_close(first.logit_drift, second.logit_drift, 1e-3)
