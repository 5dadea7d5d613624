"""Fit the map network. This is the only use of PyTorch in making the built-in models."""

import cv2
import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from scripts.model.corpus import choose
from segtool.stages.learned import map_input as maps
from segtool.training.augment import log_uniform

BATCH, SIDE = 14, 144
# Most views show objects at the size at which they merge. The rest teach what the wrong size
# looks like, which is how the scale is found.
DIAMETERS = {(4, 14): 0.12, (14, 54): 0.78, (54, 220): 0.1}
SCENE_SCALES = {(0.35, 0.72): 0.8, (0.15, 0.35): 0.07, (0.72, 2.5): 0.13}


class UNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.filters = torch.nn.ParameterList(
            torch.randn(layer.units, fan_in := layer.size**2 * layer.inputs) / fan_in**0.5
            for layer in maps.LAYERS
        )
        self.norms = torch.nn.ModuleList(
            torch.nn.BatchNorm2d(layer.units, momentum=0.02) for layer in maps.LAYERS
        )
        self.head = torch.nn.Conv2d(maps.LAYERS[-1].units, maps.MAPS, 1)

    def forward(self, values):
        outputs = []
        for layer, filters, norm in zip(maps.LAYERS, self.filters, self.norms, strict=True):
            if layer.skip is not None:
                values = functional.interpolate(values, scale_factor=2) + outputs[layer.skip]
            weights = filters.view(layer.units, layer.size, layer.size, -1).permute(0, 3, 1, 2)
            values = norm(functional.conv2d(values, weights, None, layer.stride, 1)).relu_()
            outputs.append(values)
        return self.head(values)

    @torch.no_grad()
    def weights(self):
        """Each layer as a row per input and a last row of biases, with its norm folded in."""
        layers = []
        for filters, norm in zip(self.filters, self.norms, strict=True):
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            layers.append(torch.vstack([filters.T * gain, norm.bias - gain * norm.running_mean]))
        layers.append(torch.vstack([self.head.weight[:, :, 0, 0].T, self.head.bias]))
        return tuple(np.ascontiguousarray(layer.numpy()) for layer in layers)


def _halved(image):
    return cv2.resize(np.float32(image), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _outlines(labels):
    return cv2.morphologyEx(np.float32(labels), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0


def targets(view):
    """The true maps, and each pixel's weight in the maps that describe its object."""
    true = np.zeros((maps.MAPS + 1, *(side // 2 for side in view.image.shape)), np.float32)
    outlines = [_outlines(labels) for labels in (view.regions if view.is_scene else view.truths)]
    drawn = np.mean([_halved(outline) for outline in outlines], axis=0)
    true[maps.BOUNDARY] = np.minimum(1.3 * drawn, 1) ** (0.7 if view.is_scene else 1)
    true[maps.GROUND] = np.mean([_halved(labels == 0) for labels in view.truths], axis=0)
    true[maps.SCENE] = view.is_scene
    true[maps.OBJECT] = 0 if view.is_scene else 1 - true[maps.GROUND]

    labels = view.regions[0] if view.is_scene else view.truths[0]
    flat, inside = labels.ravel(), labels > 0
    rows, columns = np.indices(labels.shape, np.float32)
    depth = cv2.distanceTransform(np.uint8(~outlines[0]), cv2.DIST_L2, 3).clip(max=SIDE) + 0.5
    area = np.bincount(flat).clip(1)
    deepest = np.ones(len(area), np.float32)
    np.maximum.at(deepest, flat, depth.ravel())
    radius = np.sqrt(area / np.pi, dtype=np.float32)
    share = np.maximum(_halved(inside), 1e-6)

    def put(index, values):
        true[index] = _halved(values * inside) / share

    for index, places in ((maps.TO_CENTRE_X, columns), (maps.TO_CENTRE_Y, rows)):
        centres = np.float32(np.bincount(flat, places.ravel()) / area)
        put(index, ((centres[labels] - places) / radius[labels]).clip(-2, 2))
    # What must survive scaling in a worm or a line is its width, not its area.
    put(maps.RADIUS, np.log(np.minimum(radius, 3 * deepest + 1))[labels])
    true[maps.DEPTH] = _halved(inside * depth / deepest[labels])
    true[-1] = share * (0.1 if view.is_scene else _halved((14 / radius).clip(0.3, 2)[labels]))
    return true


def _batch(corpus, shares, rng, side, count):
    inputs, wanted = [], []
    for _ in range(count):
        diameter, scene_scale = (
            log_uniform(rng, *list(ranges)[rng.choice(len(ranges), p=list(ranges.values()))])
            for ranges in (DIAMETERS, SCENE_SCALES)
        )
        view = corpus.view(
            rng, choose(rng, shares), (side, side), diameter=diameter, scene_scale=scene_scale
        )
        inputs.append(maps.map_input(view.image.pixels, view.image.constants.colour_axes))
        wanted.append(targets(view))
    return torch.from_numpy(np.stack(inputs)).permute(0, 3, 1, 2), torch.from_numpy(
        np.stack(wanted)
    )


def _batches(corpus, shares, rng, steps):
    """Making a batch costs as much as learning from it, so each comes again later, mirrored."""
    waiting = []
    for step in range(steps):
        if step % 2 and len(waiting) > 40:
            inputs, true = (each.flip(3) for each in waiting.pop(0))
            true[:, maps.TO_CENTRE_X] *= -1
            yield inputs, true
        else:
            # Whole images have far less edge than small views, so the last views are larger.
            side, count = (SIDE, BATCH) if step < 0.88 * steps else (208, 8)
            waiting.append(_batch(corpus, shares, rng, side, count))
            yield waiting[-1]


def _losses(found, true):
    """One for each map."""
    odds = slice(maps.TO_CENTRE_X)
    wrong = functional.binary_cross_entropy_with_logits(
        found[:, odds], true[:, odds], reduction="none"
    )
    off = functional.smooth_l1_loss(
        found[:, odds.stop :], true[:, odds.stop : -1], reduction="none", beta=0.25
    )
    weights = true[:, -1:].repeat(1, off.shape[1], 1, 1)
    weights[:, -1] += 0.5 * (1 - true[:, maps.SCENE])  # the background has a depth too: 0
    return torch.cat([wrong.mean(dim=(0, 2, 3)), (off * weights).mean(dim=(0, 2, 3))])


def fit_maps(network, corpus, shares, steps, *, seed, rate=0.012, report=None):
    """Muon for the filters and Adam for the rest, at a rate that ends by falling to nothing."""
    rng = np.random.default_rng(seed)
    worth = torch.tensor([0.8, 3.0, 0.15, 0.25, 1.5, 1.5, 0.8, 3.0])
    others = [*network.norms.parameters(), *network.head.parameters()]
    optimisers = [
        torch.optim.Muon(network.filters, lr=rate, weight_decay=0.02, momentum=0.9, ns_steps=3),
        torch.optim.Adam(others, lr=rate / 3),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / 50, 1, 1.3 * (1 - step / steps))
        )
        for each in optimisers
    ]
    network.train()
    batches = tqdm(_batches(corpus, shares, rng, steps), total=steps, disable=None)
    for step, (inputs, true) in enumerate(batches):
        with torch.autocast("cpu", torch.bfloat16):
            found = network(inputs)
        losses = _losses(found.float().contiguous(), true)
        network.zero_grad()
        (losses @ worth).backward()
        for each in (*optimisers, *schedules):
            each.step()
        if report:
            report(step, losses.detach().numpy())
    network.eval()
