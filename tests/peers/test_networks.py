"""Real networks give PyTorch's outputs when the server does their pooling."""

import timm
import torch
from matplotlib import cbook
from PIL import Image
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from tests.checks import random_boxes


class Layer(torch.nn.Module):
    """A function in the place of a layer, which counts its calls."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.calls = 0

    def forward(self, *inputs):
        self.calls += 1
        return self.function(*inputs)


def assert_same_outputs(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * expected.abs().max().item())


@torch.no_grad()
def test_pretrained_resnet18(client):
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as photograph:
        image = prepare(photograph)
    batch = torch.stack([image, image.flip(-1)])
    expected = network(batch)

    network.maxpool = Layer(lambda x: client.max_pool(x, 3, 2, 1))
    network.global_pool = Layer(lambda x: client.adaptive_avg_pool(x, 1).flatten(1))
    logits = network(batch)

    assert (network.maxpool.calls, network.global_pool.calls) == (1, 1)
    assert_same_outputs(logits, expected)
    assert torch.equal(logits.topk(5).indices, expected.topk(5).indices)


@torch.no_grad()
def test_faster_rcnn_box_head(client):
    torch.manual_seed(0)
    detector = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet18", weights=None), num_classes=5).eval()
    heads = detector.roi_heads
    size = (448, 512)
    pyramid = detector.backbone(torch.rand(2, 3, *size))
    # One square for each level, then boxes of every shape.
    squares = torch.tensor([[0.0, 0.0, side, side] for side in (40, 150, 300, 448)])
    others = [torch.from_numpy(random_boxes(30, 1, *size, seed=image)[:, 1:]) for image in range(2)]
    proposals = [torch.cat([squares, each.view(-1, 2, 2).sort(dim=1).values.flatten(1)]) for each in others]

    maps = [pyramid[name] for name in heads.box_roi_pool.featmap_names]
    crops = client.multiscale_roi_align(maps, proposals, 7, [1 / 4, 1 / 8, 1 / 16, 1 / 32], sampling_ratio=2)
    expected_crops = heads.box_roi_pool(pyramid, proposals, [size] * 2)

    assert_same_outputs(crops, expected_crops)
    scores, offsets = heads.box_predictor(heads.box_head(crops))
    expected_scores, expected_offsets = heads.box_predictor(heads.box_head(expected_crops))
    assert_same_outputs(scores, expected_scores)
    assert_same_outputs(offsets, expected_offsets)
