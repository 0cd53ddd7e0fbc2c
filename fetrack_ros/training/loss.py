"""The small network's loss. Every cell near the target's centre is supervised."""

import torch
from torch import Tensor

from fetrack_ros.nn.network import Maps

_PEAK_SPREAD_CELLS = 0.6


def dense_loss(maps: Maps, box: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the mean IoU at the best cell. `box` is centre and size, (batch, 4)."""
    cells = maps.score.shape[-1]
    score, boxes, truth = maps.score.flatten(1), maps.boxes(), box[:, None]
    middles = Maps(maps.score, maps.size, torch.full_like(maps.offset, 0.5)).boxes()[..., :2]
    distance2 = ((middles - truth[..., :2]) * cells).square().sum(-1)
    targets = present.sum().clamp(min=1)
    peak = (-distance2 / (2 * _PEAK_SPREAD_CELLS**2)).softmax(1) * present[:, None]
    near = (-distance2 / (2 * (1.5 * _PEAK_SPREAD_CELLS) ** 2)).softmax(1) * present[:, None]

    iou, giou = _overlaps(boxes, truth)
    edges = (_corners(boxes) - _corners(truth)).abs().mean(-1)
    regression = (near * (2 * (1 - giou) + 8 * edges)).sum() / targets

    # Quality focal loss: a cell scores high only if it is central and its own box is good.
    wanted = peak / peak.amax(1, keepdim=True).clamp(min=1e-6) * iou.detach().sqrt()
    entropy = -(wanted * score.log() + (1 - wanted) * (1 - score).log())
    focal = ((wanted - score).square() * entropy).sum() / targets
    ranking = -(peak * score.logit().log_softmax(1)).sum() / targets

    best_iou = iou.detach().gather(1, score.argmax(1, keepdim=True))[:, 0]
    return regression + 2 * focal + 0.5 * ranking, (best_iou * present).sum() / targets


def _corners(boxes: Tensor) -> Tensor:
    centre, size = boxes.chunk(2, -1)
    return torch.cat([centre - size / 2, centre + size / 2], -1)


def _overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU."""
    (a_low, a_high), (b_low, b_high) = _corners(a).chunk(2, -1), _corners(b).chunk(2, -1)
    both = (a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0).prod(-1)
    hull = (a_high.maximum(b_high) - a_low.minimum(b_low)).prod(-1)
    union = a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - both
    return both / union, both / union - (hull - union) / hull
