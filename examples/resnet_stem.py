"""Pool a real feature map on a poolhouse server, check the results against PyTorch, and draw them.

make run                        # in another terminal, or set POOLHOUSE_URL
pip install ".[peers]"
python examples/resnet_stem.py --output stem.png
"""

import argparse
from pathlib import Path

import timm
import torch
from matplotlib import cbook
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional
from torchvision import ops, transforms

import poolhouse

SIDE = 224
STEM_SCALE = 1 / 2
WINDOW = {"kernel_size": 3, "stride": 2, "padding": 1}
BOXES = torch.tensor([[0, 70, 20, 160, 140], [0, 30, 135, 200, 220]], dtype=torch.float32)
CROP_SIZE = 14


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    sample = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    parser.add_argument("photograph", nargs="?", type=Path, default=sample, help="default: matplotlib's sample")
    parser.add_argument("--output", type=Path, help="save a picture of the results here")
    parser.add_argument("--weights", type=Path, help="a safetensors file with conv1 and bn1, instead of a download")
    return parser.parse_args()


def load_photograph(path: Path) -> torch.Tensor:
    prepare = transforms.Compose([transforms.Resize(SIDE), transforms.CenterCrop(SIDE), transforms.ToTensor()])
    with Image.open(path) as photograph:
        return prepare(photograph.convert("RGB"))


def stem_features(photograph: torch.Tensor, weights: Path | None) -> torch.Tensor:
    """What ResNet-18 feeds to its first pooling layer."""
    network = timm.create_model("resnet18.a1_in1k", pretrained=weights is None).eval()
    if weights:
        state = load_file(weights)
        for name in ("conv1", "bn1"):
            entries = {key.removeprefix(f"{name}."): state[key] for key in state if key.startswith(f"{name}.")}
            network.get_submodule(name).load_state_dict(entries)
    normalize = transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    with torch.no_grad():
        return network.act1(network.bn1(network.conv1(normalize(photograph)[None])))


def pool_with_poolhouse(pool: poolhouse.Client, features: torch.Tensor) -> dict[str, torch.Tensor]:
    pooled, indices = pool.max_pool(features, **WINDOW, return_indices=True)
    return {
        "max pooling": pooled,
        "indices": indices,
        "unpooling": pool.max_unpool(pooled, indices, **WINDOW, output_size=features.shape),
        "ROI pooling": pool.roi_pool(features, BOXES, CROP_SIZE, STEM_SCALE),
    }


def pool_with_pytorch(features: torch.Tensor) -> dict[str, torch.Tensor]:
    pooled, indices = functional.max_pool2d(features, **WINDOW, return_indices=True)
    return {
        "max pooling": pooled,
        "indices": indices,
        "unpooling": functional.max_unpool2d(pooled, indices, **WINDOW, output_size=features.shape),
        "ROI pooling": ops.roi_pool(features, BOXES, CROP_SIZE, STEM_SCALE),
    }


def draw(photograph: torch.Tensor, features: torch.Tensor, results: dict[str, torch.Tensor]) -> Figure:
    channel = int(features[0].std(dim=(1, 2)).argmax())  # the one with the most to show
    planes = {
        f"stem channel {channel}": features[0, channel],
        "max pooling": results["max pooling"][0, channel],
        "unpooling": results["unpooling"][0, channel],
    } | {f"ROI pooling, box {number}": crop[channel] for number, crop in enumerate(results["ROI pooling"])}

    figure = Figure(figsize=(9, 6.4), layout="constrained")
    first, *others = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []}).flat
    first.imshow(photograph.permute(1, 2, 0).numpy())
    first.set_title("photograph and boxes")
    for _, x1, y1, x2, y2 in BOXES.tolist():
        first.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color="yellow"))
    for axes, (title, plane) in zip(others, planes.items(), strict=True):
        axes.imshow(plane.numpy(), cmap="magma", vmin=0, vmax=float(features[0, channel].max()))
        axes.set_title(f"{title} ({plane.shape[0]} × {plane.shape[1]})")
    return figure


def main() -> None:
    arguments = parse_arguments()
    photograph = load_photograph(arguments.photograph)
    features = stem_features(photograph, arguments.weights)

    with poolhouse.Client() as pool:
        for device in pool.devices():
            if device["used"]:
                print(f"device: {device['name']} ({device['kind']})")
        results = pool_with_poolhouse(pool, features)

    for name, expected in pool_with_pytorch(features).items():
        torch.testing.assert_close(results[name], expected, rtol=0, atol=0)
        print(f"{name}: {tuple(expected.shape)}, equal to PyTorch's")

    if arguments.output:
        draw(photograph, features, results).savefig(arguments.output)
        print(f"saved {arguments.output}")


if __name__ == "__main__":
    main()
