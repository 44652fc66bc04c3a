"""Every architecture, small and with random weights, behind the one interface."""

import json
import pickle
import shutil

import numpy as np
import pytest
import timm
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from torchvision.models import detection

from isa_core import IsaError, Progress, Session
from isa_core.detection.detectors import loading
from isa_core.detection.detectors.faster_rcnn import (
    Architecture,
    as_group_norm,
    focal_proposal_loss,
    le_detector,
)
from isa_core.detection.detectors.inference import OptimisedDetector
from isa_core.detection.detectors.names import FASTER_RCNN, SSD_LITE
from isa_core.detection.detectors.pth import read_pth
from isa_core.detection.resolution import Resolution, TilingParams
from isa_core.devices import seeded
from tests.support import stills, tiny


def load(model):
    return loading.load_network(str(model), tiny.CPU, Progress())


def image_for(network):
    size = Resolution(128, fixed_size=network.fixed_size).whole((128, 96))
    return stills.draw(np.random.default_rng(0), size, [30, 30])[0]


@pytest.mark.parametrize("kind", tiny.HUB + tiny.VISION)
def test_it_gives_three_maps_and_keeps_its_classes_when_it_gains_one(kind, tmp_path):
    network = load(tiny.save_tiny(kind, tmp_path / "first"))
    image = image_for(network)
    (found,), features = network.forward(image[None])
    assert network.labels == tiny.LABELS and found.probabilities.shape == (len(found.xyxy), 2)
    assert [f.shape[2:] for f in features] == [
        (image.shape[0] // stride, image.shape[1] // stride) for stride in (8, 16, 32)
    ]
    network.with_labels(["", "<car>", "new"]).save(tmp_path / "second")
    grown = load(tmp_path / "second")
    assert grown.labels == ["", "<car>", "new"] and grown.digest() != network.digest()
    before, after = network.module.state_dict(), grown.module.state_dict()
    assert any(after[name].shape != old.shape for name, old in before.items())
    assert all(
        np.isin(old.cpu(), after[name].cpu()).all()
        for name, old in before.items()
        if old.numel() < 9999
    )
    if kind in tiny.HUB:  # a softmax shares a little with the new class, and keeps the ratio
        old, new = found.probabilities, grown.detect(image[None])[0].probabilities
        assert np.sort(new[:, 0] / new[:, 1]) == pytest.approx(np.sort(old[:, 0] / old[:, 1]), 1e-3)


@pytest.mark.parametrize("kind", tiny.HUB + tiny.VISION)
def test_optimised_and_batched_it_gives_the_same_features(kind, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (2, 96, 96, 3), np.uint8)
    network = load(tiny.save_tiny(kind, tmp_path, noise))
    images = np.stack([image := image_for(network), image[::-1]])
    digest, alone = network.digest(), [network.forward(one[None]) for one in images]
    optimised = OptimisedDetector(network, TilingParams(crowded=2))  # never quartered
    together = optimised.forward(images)
    assert optimised.digest() == digest and len(together.found) == 2
    for level, grids in enumerate(together.features):
        exact = torch.cat([output.features[level] for output in alone])
        assert (grids - exact).norm() <= 0.15 * exact.norm()
    norms = [m for m in network.backbone.modules() if hasattr(m, "running_mean")]
    assert all("forward" in vars(norm) for norm in norms)


@pytest.mark.parametrize("kind", tiny.HUB)
def test_a_checkpoint_is_run_as_its_own_processor_says(kind, tmp_path):
    network = load(
        tiny.save_tiny(
            kind, tmp_path, np.random.default_rng(0).integers(0, 255, (2, 96, 96, 3), np.uint8)
        )
    )
    image = image_for(network)
    processor = hf.AutoImageProcessor.from_pretrained(tmp_path)
    inputs = processor(image, return_tensors="pt", do_resize=kind in ("rt_detr_v2", "d_fine"))
    with torch.no_grad():
        output = hf.AutoModelForObjectDetection.from_pretrained(tmp_path, use_kernels=False)(
            inputs["pixel_values"]
        )
    (stock,) = processor.post_process_object_detection(output, threshold=0)
    best = stock["scores"].argmax()
    ((xyxy, scores),) = network.detect(image[None])
    row, label = np.unravel_index(scores.argmax(), scores.shape)
    threshold = 0.85 if kind in ("detr", "yolos") else 0.5
    assert np.interp(scores.max(), [0, 0.85, 1], [0, threshold, 1]) == pytest.approx(
        stock["scores"].max().item(), abs=1e-4
    )
    assert label == stock["labels"][best]
    assert xyxy[row] == pytest.approx(stock["boxes"][best].numpy(), abs=1e-3)


@pytest.mark.parametrize(("name", "zipped"), [(FASTER_RCNN, False), (SSD_LITE, True)])
@seeded(0)
def test_torchvisions_files_give_torchvisions_boxes(name, zipped, tmp_path, monkeypatch):
    sizes = {"min_size": 96, "max_size": 128} if name == FASTER_RCNN else {"score_thresh": 0.02}
    stock = getattr(detection, name)(weights_backbone=None, **sizes).eval()
    size = (128, 96) if name == FASTER_RCNN else (320, 320)
    image, _ = stills.draw(np.random.default_rng(0), size, [30, 30])
    pixels = [torch.from_numpy(image).permute(2, 0, 1) / 255]
    tiny.warm(stock, lambda: stock(pixels))
    url = loading._url(name)
    (folder := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    file = folder / url.rpartition("/")[2]
    torch.save(stock.state_dict(), file, _use_new_zipfile_serialization=zipped)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(pickle, "Unpickler", None)
    network = load(name)
    with torch.no_grad():
        (found,) = stock(pixels)
    ((xyxy, scores),) = network.detect(image[None])
    assert network.labels[:3] == ["person", "bicycle", "car"] and len(xyxy) > 0
    assert scores[0].argmax() + 1 == found["labels"][0]
    assert xyxy[0] * np.tile(size, 2) == pytest.approx(found["boxes"][0].numpy(), abs=0.5)


def test_a_session_runs_on_a_file_of_weights(tmp_path):
    stills.make_stills(tmp_path / "stills", 1)
    file = tiny.save_tiny("faster_rcnn", tmp_path / "model") / "weights.safetensors"
    settings = {"model": file, "max_side": 64, "training": {"steps": 10}}
    session = Session.create(tmp_path / "s", tmp_path / "stills", ["car"], **settings)
    assert session.step().round == 1


def test_a_download_that_is_not_the_published_file_is_refused(tmp_path, monkeypatch):
    (served := tmp_path / "ssdlite-a79551df.pth").write_bytes(b"something else")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(loading, "_url", lambda _: served.as_uri())
    with pytest.raises(IsaError, match=r"cannot be fetched.*hash.*give the file to --model"):
        load(SSD_LITE)
    assert not list((tmp_path / "hub" / "checkpoints").iterdir())


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pth_file_is_read_as_torch_wrote_it(zipped, tmp_path):
    whole = torch.arange(24.0).view(2, 3, 4)
    state = {"a": whole, "view": whole[1].T, "half": whole.half(), "count": torch.tensor(7)}
    path = tmp_path / "w.pth"
    torch.save({"epoch": 3, "model": state}, path, _use_new_zipfile_serialization=zipped)
    found = read_pth(path)
    assert list(found) == list(state) and all(torch.equal(found[k], state[k]) for k in state)
    content = path.read_bytes()
    for end in range(0, len(content) - 1, 37):
        path.write_bytes(content[:end])
        with pytest.raises(ValueError):
            read_pth(path)


def test_nothing_in_a_pth_file_is_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Payload()}, tmp_path / "w.pth")
    with pytest.raises(IsaError, match=r"w\.pth: cannot be used.*more than tensors"):
        load(tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


def _of_type(kind):
    def change(folder):
        (folder / "config.json").write_text(json.dumps({"model_type": kind}))

    return change


def _with_weights(change):
    def rewrite(folder):
        state = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
        change(state)
        save_file(state, folder / "model.safetensors", {"format": "pt"})

    return rewrite


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (_of_type("resnet"), "resnet does not detect objects"),
        (_of_type("owlv2"), "needs text prompts"),
        (_with_weights(lambda state: state.pop("class_labels_classifier.bias")), "no weights for"),
        (_with_weights(lambda s: s["class_labels_classifier.bias"].fill_(np.nan)), "not a number"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "no model.safet"),
    ],
)
def test_a_checkpoint_that_cannot_work_is_refused_at_init(
    damage, reason, tiny_model, footage, tmp_path
):
    damage(folder := shutil.copytree(tiny_model, tmp_path / "model"))
    with pytest.raises(IsaError, match=f"model: .*{reason}.*Give --model"):
        Session.create(tmp_path / "s", footage / "tank.mp4", ["fish"], model=folder)
    assert not (tmp_path / "s").exists()


def test_the_le_detector_has_its_published_parts():
    resnet = timm.create_model("resnet50").state_dict()
    model = le_detector(3, Architecture())
    model.backbone.body.load_state_dict(as_group_norm(resnet))
    norms = {type(m).__name__ for m in model.modules() if "Norm" in type(m).__name__}
    assert norms - {"Conv2dNormActivation"} == {"GroupNorm"}
    assert type(model.roi_heads.box_roi_pool).__name__ == "PyramidPooling"
    assert model.rpn.compute_loss is focal_proposal_loss


@seeded(0)
def test_a_group_norm_takes_over_from_a_batch_norm():
    values = torch.randn(1, 64, 40, 40) * (0.2 + torch.rand(64, 1, 1)) + torch.randn(64, 1, 1)
    batch, group = torch.nn.BatchNorm2d(64, momentum=1), torch.nn.GroupNorm(32, 64)
    torch.nn.init.normal_(batch.weight), torch.nn.init.normal_(batch.bias), batch(values)
    state = as_group_norm(batch.state_dict(prefix="bn."))
    group.load_state_dict({name.removeprefix("bn."): value for name, value in state.items()})
    assert torch.allclose(group(values), batch.eval()(values), atol=0.01)


def test_the_proposals_focal_loss_is_lin_et_als():
    logits, labels = torch.tensor([2.0, -1.0, 0.5, 9.0]), torch.tensor([1.0, 0, 0, -1])
    loss, _ = focal_proposal_loss(logits, torch.zeros(4, 4), [labels], [torch.zeros(4, 4)])
    right = torch.tensor([2.0, 1.0, -0.5]).sigmoid()
    assert loss == pytest.approx(
        -(torch.tensor([0.25, 0.75, 0.75]) * (1 - right) ** 2) @ right.log()
    )
