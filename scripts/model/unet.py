"""Fit the map network. This is the only use of PyTorch in making the built-in models."""

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from scripts.model.corpus import choose
from segtool.stages.learned import map_input as maps
from segtool.training.augment import log_uniform
from segtool.training.map_targets import WORTH, true_maps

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
        wanted.append(true_maps(view.truths, view.regions, view.is_scene))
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


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each step made nearly orthogonal (Jordan and others, 2024).

    PyTorch's own works in bfloat16, which doubles the fit's time on processors that lack it.
    """

    def __init__(self, filters, rate):
        super().__init__(filters, {"lr": rate})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for filters in group["params"]:
            momentum = self.state[filters].setdefault("momentum", torch.zeros_like(filters))
            change = filters.grad.lerp(momentum.lerp_(filters.grad, 0.1), 0.9)
            change /= change.norm() + 1e-7
            for _ in range(3):  # Newton-Schulz: each round moves the singular values towards 1
                gram = change @ change.T
                change = 3.4445 * change + (2.0315 * gram @ gram - 4.775 * gram) @ change
            filters -= group["lr"] * (change + 0.02 * filters)


def fit_maps(network, corpus, shares, steps, *, seed, rate=0.012, report=None):
    """Muon for the filters and Adam for the rest, at a rate that ends by falling to nothing."""
    rng = np.random.default_rng(seed)
    worth = torch.tensor(WORTH)
    others = [*network.norms.parameters(), *network.head.parameters()]
    optimisers = [
        Muon(network.filters, rate),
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
        losses = _losses(network(inputs).contiguous(), true)
        network.zero_grad()
        (losses @ worth).backward()
        for each in (*optimisers, *schedules):
            each.step()
        if report:
            report(step, losses.detach().numpy())
    network.eval()
