"""Each architecture at a small size, with random weights, saved as `--model` takes it."""

import torch
import transformers as hf

from isa_core.detection.detectors.faster_rcnn import Architecture
from isa_core.detection.detectors.torchvision import FasterRcnn, LeDetector, SsdLite
from isa_core.devices import seeded

CPU = torch.device("cpu")
LABELS = ["person", "car"]
SHAPE = Architecture((1, 1, 1, 1), width=32, pyramid=32, hidden=64)
_NAMES = {"id2label": dict(enumerate(LABELS))}
_LAYERS = _NAMES | {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "num_queries": 5,
    "dropout": 0.0,
}
_REAL_TIME = _LAYERS | {
    "encoder_in_channels": [32] * 3,
    "decoder_in_channels": [32] * 3,
    "encoder_hidden_dim": 32,
    "num_queries": 10,
    "num_denoising": 8,
    "decoder_layers": 2,
}


def _resnet(*stages):
    return hf.ResNetConfig(
        embedding_size=16,
        hidden_sizes=[16, 32, 32, 32],
        depths=[1, 1, 1, 1],
        layer_type="basic",
        out_indices=list(stages),
    )


def _hgnet():
    return hf.HGNetV2Config(
        stem_channels=[3, 8, 16],
        stage_in_channels=[16, 16, 32, 32],
        stage_mid_channels=[8, 8, 16, 16],
        stage_out_channels=[16, 32, 32, 32],
        hidden_sizes=[16, 32, 32, 32],
        stage_num_blocks=[1, 1, 1, 1],
        stage_numb_of_layers=[1, 1, 1, 1],
        out_indices=[2, 3, 4],
    )


def _fixed():
    return hf.RTDetrImageProcessor(size={"height": 96, "width": 96})


_HUB = {
    "detr": lambda: (hf.DetrConfig(backbone_config=_resnet(4), **_LAYERS), hf.DetrImageProcessor()),
    "rt_detr_v2": lambda: (
        hf.RTDetrV2Config(backbone_config=_resnet(2, 3, 4), **_REAL_TIME),
        _fixed(),
    ),
    "d_fine": lambda: (hf.DFineConfig(backbone_config=_hgnet(), **_REAL_TIME), _fixed()),
    "deformable_detr": lambda: (
        hf.DeformableDetrConfig(
            backbone_config=_resnet(2, 3, 4), **_LAYERS | {"decoder_layers": 2}
        ),
        hf.DeformableDetrImageProcessor(),
    ),
    "conditional_detr": lambda: (
        hf.ConditionalDetrConfig(backbone_config=_resnet(4), **_LAYERS),
        hf.ConditionalDetrImageProcessor(),
    ),
    "yolos": lambda: (
        hf.YolosConfig(
            hidden_size=32,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=32,
            image_size=[64, 64],
            num_detection_tokens=5,
            **_NAMES,
        ),
        hf.YolosImageProcessor(),
    ),
}
_VISION = {
    "faster_rcnn": lambda: FasterRcnn(SHAPE, LABELS, CPU),
    "le": lambda: LeDetector(SHAPE, LABELS, CPU),
    "ssdlite": lambda: SsdLite(LABELS, CPU),
}
HUB, VISION = list(_HUB), list(_VISION)


@seeded(0)
def save_tiny(kind, folder, images=None):
    """With `images`, its batch norms have seen them, as a pretrained network's have."""
    if kind in _VISION:
        network = _VISION[kind]()
        if images is not None:
            warm(network.module, lambda: network.module(list(network.pixels(images) / 255)))
        network.save(folder)
        return folder
    config, processor = _HUB[kind]()
    model = hf.AutoModelForObjectDetection.from_config(config).eval()
    if images is not None:
        warm(model, lambda: model(**processor(list(images), do_resize=False, return_tensors="pt")))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@torch.no_grad()
def warm(module, run):
    def note(norm, inputs):
        norm.running_mean.copy_(inputs[0].mean((0, 2, 3)))
        norm.running_var.copy_(inputs[0].var((0, 2, 3), correction=0) + 0.1)

    for layer in module.modules():  # tiny weights under a fixed norm would make every step huge
        if isinstance(layer, torch.nn.Conv2d) and layer.bias is None:
            torch.nn.init.kaiming_normal_(layer.weight)
    norms = [m for m in module.modules() if hasattr(m, "running_mean")]
    hooks = [norm.register_forward_pre_hook(note) for norm in norms]
    run()
    for hook in hooks:
        hook.remove()


@seeded(0)
def save_tiny_sam(folder):
    hiera = hf.Sam2HieraDetConfig(
        hidden_size=8,
        image_size=[64, 64],
        blocks_per_stage=[1, 1, 1, 1],
        embed_dim_per_stage=[8, 16, 32, 64],
        num_attention_heads_per_stage=[1, 1, 1, 1],
        global_attention_blocks=[],
        window_size_per_stage=[8, 4, 4, 2],
    )
    config = hf.Sam2VideoConfig(
        vision_config=hf.Sam2VisionConfig(
            backbone_config=hiera,
            backbone_channel_list=[64, 32, 16, 8],
            backbone_feature_sizes=[[16, 16], [8, 8], [4, 4]],
        ),
        prompt_encoder_config={"image_size": 64},
        mask_decoder_config={"mlp_dim": 32},
        image_size=64,
        memory_attention_num_layers=1,
        memory_attention_feed_forward_hidden_size=32,
        memory_attention_rope_feat_sizes=[4, 4],
        memory_fuser_intermediate_dim=32,
    )
    hf.Sam2VideoModel(config).save_pretrained(folder)
    return folder
