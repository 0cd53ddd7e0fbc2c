"""FETrack-Small: a relative of Mamba-FETrack that keeps up with the camera on one CPU core."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fetrack_ros.nn.associative import AssociativeMemory, template_labels
from fetrack_ros.nn.mobilenet import MobileNetStem
from fetrack_ros.nn.network import (
    MEAN_RGB,
    STD_RGB,
    Maps,
    Memory,
    Network,
    bounded_sigmoid,
    in_float32,
)
from fetrack_ros.nn.selection import KernelModule, Selection

# A darker crop is scaled up to this mean, as the frozen stem has seen only well-lit photos.
_LEAST_BRIGHTNESS = 0.27
_MOST_GAIN = 30.0


def _channels_first(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 3, 1, 2)


def _channels_last(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _GridMamba(KernelModule):
    """A bidirectional Mamba block on (batch, rows, columns, width), along rows or columns."""

    def __init__(self, width: int, inner: int, states: int, by_columns: bool = False) -> None:
        super().__init__()
        self.by_columns = by_columns
        self.norm = nn.LayerNorm(width)
        self.in_proj = nn.Linear(width, inner)
        self.gate_proj = nn.Linear(width, inner)
        self.conv = nn.Sequential(nn.Conv2d(inner, inner, 3, padding=1, groups=inner), nn.SiLU())
        self.selection = Selection(inner, 8, states, bidirectional=True)
        self.out_proj = nn.Linear(inner, width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.norm(tokens.transpose(1, 2) if self.by_columns else tokens)
        u = _channels_last(self.conv(_channels_first(self.in_proj(x))))
        shape = 1, len(u), -1, u.shape[3]
        y = self.kernels.gate(self.selection(u.reshape(shape)), self.gate_proj(x).view(shape), 1.0)
        y = self.out_proj(y).view(x.shape)
        return tokens + (y.transpose(1, 2) if self.by_columns else y)


class SmallNetwork(Network):
    """Each modality reads its own template memory and is scanned; then both are scanned jointly."""

    def __init__(self, width: int = 112, event_width: int = 48, joint_blocks: int = 4) -> None:
        super().__init__()
        self.register_buffer("black", -torch.tensor(MEAN_RGB) / torch.tensor(STD_RGB), False)
        self.stem = MobileNetStem().requires_grad_(False)
        self.frame_norm = nn.BatchNorm2d(self.stem.channels, affine=False)
        self.frame_embed = nn.Sequential(
            nn.Linear(self.stem.channels, 192),
            nn.ReLU(),
            nn.Linear(192, width),
            nn.LayerNorm(width),
        )
        self.event_stem = nn.Sequential(
            _convolution(3, 16, 4, 4), _convolution(16, 32, 3, 2), _convolution(32, 64, 3, 2)
        )
        self.event_embed = nn.Sequential(nn.Linear(64, event_width), nn.LayerNorm(event_width))
        self.frame_memory = AssociativeMemory(width)
        self.event_memory = AssociativeMemory(event_width, key_width=32, value_width=8)
        self.frame_block = _GridMamba(width, 128, 4)
        self.event_block = _GridMamba(event_width, 64, 4)
        self.join = nn.Linear(width + event_width, width)
        self.joint_blocks = nn.Sequential(
            *(_GridMamba(width, 128, 4, by_columns=i % 2 == 0) for i in range(joint_blocks))
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU())
        self.predict = nn.Linear(width, 5)
        with torch.no_grad():
            self.predict.weight *= 0.1
            self.predict.bias.copy_(torch.tensor([-3.0, 1.5, 1.5, 1.5, 1.5]))

    def remember(self, frame: Tensor, event: Tensor, target_size: Tensor) -> Memory:
        frame_tokens, event_tokens = self._embed(frame, event)
        labels = template_labels(target_size, frame_tokens.shape[1])
        return (
            *self.frame_memory.write(frame_tokens, labels),
            *self.event_memory.write(event_tokens, labels),
        )

    def locate(self, memory: Memory, frame: Tensor, event: Tensor) -> Maps:
        frame_tokens, event_tokens = self._embed(frame, event)
        frame_tokens = self.frame_block(self.frame_memory.read(frame_tokens, *memory[:3]))
        event_tokens = self.event_block(self.event_memory.read(event_tokens, *memory[3:]))
        tokens = self.joint_blocks(self.join(torch.cat([frame_tokens, event_tokens], -1)))
        outputs = _channels_first(in_float32(self.predict, self.head(tokens)))
        # Distances from a cell's centre to the left and top edges, and to the right and bottom.
        logits, before, after = outputs.split([1, 2, 2], 1)
        size = F.softplus(before + after, beta=4) / outputs.shape[-1]
        return Maps(bounded_sigmoid(logits), size, 0.5 + (after - before) / 2)

    def _embed(self, frame: Tensor, event: Tensor) -> tuple[Tensor, Tensor]:
        features = self.frame_norm(self.stem(self._brighten(frame, event)))
        return (
            self.frame_embed(_channels_last(features)),
            self.event_embed(_channels_last(self.event_stem(event))),
        )

    def _brighten(self, frame: Tensor, event: Tensor) -> Tensor:
        black = self.get_buffer("black")
        # Only the padding beyond the picture is black in an event image; it must not count.
        covered = (event[:, 1, ::4, ::4] > black[1] + 0.25).float().mean((1, 2))
        brightness = (frame[:, 1, ::4, ::4].mean((1, 2)) - black[1]) * STD_RGB[1]
        gain = (_LEAST_BRIGHTNESS * covered / brightness.clamp(min=1e-4)).clamp(1, _MOST_GAIN)
        rows, gain = _channels_last(frame).flatten(2), gain[:, None, None]
        rows = torch.addcmul(black.repeat(frame.shape[3]) * (1 - gain), rows, gain).clamp(max=2.4)
        return _channels_first(rows.unflatten(2, (-1, 3)))
