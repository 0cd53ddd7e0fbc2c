"""Mamba-FETrack (Huang et al., 2024) as its authors released it."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fetrack_ros.nn.network import Maps, Memory, Network, bounded_sigmoid
from fetrack_ros.nn.selection import Selection

_PATCH_PX = 16
_TEMPLATE_CELLS, _SEARCH_CELLS = 8, 16
_CONV_TOKENS = 4


class RMSNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * self.weight


class MambaPath(nn.Module):
    """A causal convolution and a scan, both in one direction."""

    def __init__(self, width: int, reverse: bool = False) -> None:
        super().__init__()
        inner = 2 * width
        self.conv = nn.Conv1d(inner, inner, _CONV_TOKENS, padding=_CONV_TOKENS - 1, groups=inner)
        self.selection = Selection(inner, rank=-(-width // 16), states=16, reverse=reverse)

    def forward(self, u: Tensor) -> Tensor:
        tokens, conv = u.shape[1], self.conv
        # Mirroring the kernel and keeping the other end equals reversing the sequence twice.
        weight = conv.weight.flip(-1) if self.selection.reverse else conv.weight
        wide = F.conv1d(u.transpose(1, 2), weight, conv.bias, 1, conv.padding, 1, conv.groups)
        causal = wide[..., -tokens:] if self.selection.reverse else wide[..., :tokens]
        return self.selection(F.silu(causal.transpose(1, 2)))


class VimBlock(nn.Module):
    """Vision Mamba's bidirectional block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = RMSNorm(width)
        self.in_proj = nn.Linear(width, 4 * width, bias=False)
        self.path = MambaPath(width)
        self.path_b = MambaPath(width, reverse=True)
        self.out_proj = nn.Linear(2 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        u, z = self.in_proj(self.norm(x)).chunk(2, -1)
        return x + self.out_proj((self.path(u) + self.path_b(u)) * F.silu(z) / 2)


class VimBackbone(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.patch_embed = nn.Conv2d(3, width, _PATCH_PX, _PATCH_PX)
        self.pos_embed_z = nn.Parameter(0.02 * torch.randn(1, _TEMPLATE_CELLS**2, width))
        self.pos_embed_x = nn.Parameter(0.02 * torch.randn(1, _SEARCH_CELLS**2, width))
        self.layers = nn.Sequential(*(VimBlock(width) for _ in range(depth)))
        self.norm_f = RMSNorm(width)

    def embed(self, crops: Tensor, positions: Tensor) -> Tensor:
        return self.patch_embed(crops).flatten(2).transpose(1, 2) + positions

    def forward(self, template_tokens: Tensor, search: Tensor) -> Tensor:
        tokens = torch.cat([template_tokens, self.embed(search, self.pos_embed_x)], 1)
        return self.norm_f(self.layers(tokens))


class FusionMamba(nn.Module):
    """Adds to one modality's tokens a scan of its own and a scan of the other's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.in_proj = nn.Linear(width, 4 * width, bias=False)
        self.in_proj_extra = nn.Linear(width, 4 * width, bias=False)
        self.path = MambaPath(width)
        self.path_b = MambaPath(width)
        self.out_proj = nn.Linear(2 * width, width, bias=False)

    def forward(self, own: Tensor, other: Tensor) -> Tensor:
        u, z = self.in_proj(own).chunk(2, -1)
        u_b, z_b = self.in_proj_extra(other).chunk(2, -1)
        return own + self.out_proj(self.path(u) * F.silu(z) + self.path_b(u_b) * F.silu(z_b))


def _tower(inputs: int, width: int, outputs: int) -> nn.Sequential:
    widths = [inputs, width, width // 2, width // 4, width // 8]
    stages = (
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(inplace=True))
        for a, b in itertools.pairwise(widths)
    )
    return nn.Sequential(*stages, nn.Conv2d(widths[-1], outputs, 1))


class CentreHead(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ctr = _tower(inputs, width, 1)
        self.size = _tower(inputs, width, 2)
        self.offset = _tower(inputs, width, 2)

    def forward(self, features: Tensor) -> Maps:
        return Maps(
            bounded_sigmoid(self.ctr(features)),
            bounded_sigmoid(self.size(features)),
            self.offset(features).float(),
        )


class PaperNetwork(Network):
    """One backbone serves both modalities, so they pass it as one batch: frames, then events."""

    def __init__(self, width: int = 384, depth: int = 24, head_width: int = 256) -> None:
        super().__init__()
        self.backbone = VimBackbone(width, depth)
        self.fusion = FusionMamba(width)
        self.head = CentreHead(2 * width, head_width)

    def remember(self, frame: Tensor, event: Tensor, target_size: Tensor) -> Memory:
        return (self.backbone.embed(torch.cat([frame, event]), self.backbone.pos_embed_z),)

    def locate(self, memory: Memory, frame: Tensor, event: Tensor) -> Maps:
        tokens = self.backbone(memory[0], torch.cat([frame, event]))
        fused = self.fusion(tokens, tokens.roll(len(frame), 0))
        for_frames, for_events = fused[:, -(_SEARCH_CELLS**2) :].chunk(2)
        features = torch.cat([for_events, for_frames], -1)
        return self.head(features.unflatten(1, (_SEARCH_CELLS, -1)).permute(0, 3, 1, 2))
