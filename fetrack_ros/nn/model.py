"""A trained network, ready to run."""

import os
from pathlib import Path

import torch
from torch import Tensor

from fetrack_ros.errors import InputError
from fetrack_ros.nn.authors_checkpoint import read_authors_checkpoint
from fetrack_ros.nn.devices import choose_device
from fetrack_ros.nn.model_file import read_model_file
from fetrack_ros.nn.network import Maps, Memory, Network
from fetrack_ros.nn.scan.plain import plain_scan
from fetrack_ros.nn.selection import Selection
from fetrack_ros.nn.spec import PAPER, ModelSpec

SHIPPED_MODEL = Path(__file__).parents[1] / "models" / "fetrack_small.safetensors"


class Model:
    def __init__(self, spec: ModelSpec, network: Network, device: torch.device, scan: str) -> None:
        self.spec, self.device, self.scan = spec, device, scan
        self.network = network.eval().requires_grad_(False).to(device)
        for module in network.modules():
            if isinstance(module, Selection) and scan == "torch":
                module.scan = plain_scan

    def __str__(self) -> str:
        return f"{self.spec.network} on {self.device} ({self.scan} scan)"

    def __call__(
        self,
        frame_template: Tensor,
        frame_search: Tensor,
        event_template: Tensor,
        event_search: Tensor,
    ) -> Maps:
        size = torch.full((len(frame_template), 2), 1 / self.spec.template_factor)
        return self.locate(
            self.remember(frame_template, event_template, size), frame_search, event_search
        )

    @torch.inference_mode()
    def remember(self, frame: Tensor, event: Tensor, target_size: Tensor) -> Memory:
        return self.network.remember(*(x.to(self.device) for x in (frame, event, target_size)))

    @torch.inference_mode()
    def locate(self, memory: Memory, frame: Tensor, event: Tensor) -> Maps:
        return self.network.locate(memory, frame.to(self.device), event.to(self.device))


def load_model(
    path: str | os.PathLike[str] | None = None,
    device: str = "auto",
    precision: str = "auto",
    scan: str = "auto",
) -> Model:
    chosen = choose_device(device)
    return Model(*_read(Path(path).expanduser() if path else SHIPPED_MODEL), chosen, scan)


def _read(path: Path) -> tuple[ModelSpec, Network]:
    if not path.is_file():
        raise InputError(f"there is no model file at {path}")
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"PK\x03\x04"):
        return PAPER, read_authors_checkpoint(path)
    if start[8:] == b"{":
        return read_model_file(path)
    raise InputError(
        f"{path} is neither a safetensors model nor a PyTorch checkpoint: "
        + (f"it starts with {start!r}" if start else "it is empty")
    )
