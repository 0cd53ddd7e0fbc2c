"""How a network is fed and read. A model file keeps this as its metadata."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ModelSpec:
    network: str
    template_px: int
    search_px: int
    template_factor: float = 2.0
    search_factor: float = 4.0
    event_image: str = "felt"
    # A shorter exposure's event window is extended backwards to this length.
    min_window_us: int = 0
    # The score map is multiplied by the Hann window to this power.
    hann_power: float = 1.0
    # The size moves towards the predicted one by this times the score. With 0 it goes all the way.
    size_rate: float = 0.0
    min_side_px: float = 10.0
    # Arguments of the network's constructor.
    shape: dict[str, int] = field(default_factory=dict)


PAPER = ModelSpec("Mamba-FETrack", template_px=128, search_px=256)
SMALL = ModelSpec(
    "FETrack-Small",
    template_px=96,
    search_px=192,
    min_window_us=15_000,
    size_rate=0.6,
    min_side_px=6.0,
)
