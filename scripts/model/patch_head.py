"""Fit the head that turns DINOv2's patch features into maps, by PyTorch."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from segtool.evaluation.boundaries import touches_another
from segtool.stages.deep import head as sizes
from segtool.stages.deep.head import Head, head_inputs

EPOCHS, RATE, DECAY = 12, 4e-3, 0.1
DROPOUT = 0.1
COMPARED_CELLS = 320  # in a step, each with each
REACH = 0.2  # of the image's side. Only neighbours merge, so farther pairs count for less.


class HeadExample(NamedTuple):
    inputs: torch.Tensor
    lines: torch.Tensor
    extent: torch.Tensor
    regions: torch.Tensor  # each person's, at each cell


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        units = sizes.UNITS
        self.first = nn.Conv2d(sizes.INPUTS, units, 1)
        self.second, self.third = (nn.Conv2d(units, units, 3, padding=1) for _ in range(2))
        self.cells = nn.Conv2d(units, sizes.CELLS**2 * sizes.CELL_OUTPUTS, 1)
        self.lines = nn.Conv2d(units, sizes.STEPS**2 * sizes.LINE_OUTPUTS, 1)
        # What nearness alone says of two cells, so that the embedding need not hold their places.
        self.nearness = nn.Parameter(torch.tensor([2.0, -1.0]))

    def forward(self, inputs):
        units = functional.relu(self.first(inputs))
        for layer in (self.second, self.third):
            units = units + functional.relu(layer(units))
        cells = functional.pixel_shuffle(self.cells(units), sizes.CELLS)
        return cells[0], functional.pixel_shuffle(self.lines(units), sizes.STEPS)[0]

    def losses(self, example):
        inputs = example.inputs.float()
        if self.training:
            # Whole axes drop out, so that the head cannot know a photograph by a few of them.
            axes = len(sizes.LAYERS) * sizes.AXES
            inputs[:, :axes] = functional.dropout2d(inputs[:, :axes], DROPOUT)
        cells, lines = self(inputs)
        chosen = torch.randperm(cells[0].numel())[:COMPARED_CELLS]
        embedding = cells[: sizes.EMBEDDING].flatten(1).T[chosen]
        width = cells.shape[2]
        places = torch.stack([chosen // width, chosen % width], 1) / cells[0].numel() ** 0.5
        apart = torch.cdist(places, places) / REACH
        regions = example.regions[:, chosen]
        together = (regions[:, :, None] == regions[:, None]).sum(0) / len(regions)
        squares = embedding.square().sum(1)
        distances = squares[:, None] + squares - 2 * embedding @ embedding.T
        odds = self.nearness[0] + self.nearness[1] * (apart + 0.1).log() - distances.log1p() * 3
        weights = (-apart).exp().fill_diagonal_(0)
        loss = functional.binary_cross_entropy_with_logits
        return torch.stack(
            [
                loss(odds, together, weights / weights.mean()),
                2 * loss(lines, example.lines),
                0.03 * functional.mse_loss(cells[sizes.EMBEDDING], example.extent),
            ]
        )

    def head(self, axes):
        layers = (self.first, self.second, self.third, self.cells, self.lines)
        weights = (torch.vstack([each.weight.flatten(1).T, each.bias]) for each in layers)
        return Head(axes, *(as_stored(each.detach().numpy()) for each in weights))


def as_stored(weights):
    return np.ascontiguousarray(np.float16(weights), np.float32)


def principal_axes(grids):
    """Of each layer, scaled alike so that the mean variance along them is 1."""
    patches = np.concatenate([each.reshape(-1, *each.shape[2:])[::7].copy() for each in grids])
    layers = []
    for layer in np.moveaxis(patches, 1, 0):
        mean = layer.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(layer - mean, rowvar=False, dtype=np.float32))
        axes = axes[:, : -sizes.AXES - 1 : -1] / np.sqrt(variances[-sizes.AXES :].mean())
        layers.append(np.vstack([axes, -mean @ axes]))
    return as_stored(np.hstack(layers))


def make_example(axes, patches, truths):
    rows, columns = patches.shape[:2]

    def on_grid(image, parts, method=cv2.INTER_AREA):
        return cv2.resize(image, (columns * parts, rows * parts), interpolation=method)

    near = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    drawn = np.float32([cv2.dilate(np.uint8(touches_another(each)), near) for each in truths])
    lines = [on_grid(each, sizes.STEPS) for each in (drawn.mean(axis=0), drawn.max(axis=0))]
    regions = [on_grid(np.uint16(each), sizes.CELLS, cv2.INTER_NEAREST_EXACT) for each in truths]
    shares = [np.bincount(each.ravel())[each] / each.size for each in regions]
    inputs = torch.from_numpy(head_inputs(axes, np.float32(patches))).half()
    return HeadExample(
        inputs[None].permute(0, 3, 1, 2),
        torch.from_numpy(np.stack(lines).clip(0, 1)),
        torch.from_numpy(np.float32(np.log(shares).mean(axis=0))),
        torch.from_numpy(np.int16(regions)).flatten(1),
    )


def fit_head(examples):
    torch.manual_seed(0)
    steps = EPOCHS * len(examples)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.1)
    for number in np.random.default_rng(0).permutation(steps) % len(examples):
        optimiser.zero_grad()
        network.losses(examples[number]).sum().backward()
        optimiser.step()
        schedule.step()
    return network.eval()
