"""The training loop."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from fetrack_ros.errors import InputError
from fetrack_ros.nn.devices import choose_device, has_fast_bfloat16
from fetrack_ros.nn.kernels.choice import candidate_kernels
from fetrack_ros.nn.model_file import write_model_file
from fetrack_ros.nn.network import normalise
from fetrack_ros.nn.selection import use_kernels
from fetrack_ros.nn.small import SmallNetwork
from fetrack_ros.nn.spec import SMALL, ModelSpec
from fetrack_ros.output import refuse_existing, staged
from fetrack_ros.training.calibration import fit_calibration, outcomes_on_pairs
from fetrack_ros.training.loss import dense_loss
from fetrack_ros.training.pairs import Pair, SimulatedPairs
from fetrack_ros.training.schedule import Schedule

_log = logging.getLogger(__name__)

_CHECKPOINT_VERSION = 1
_STEPS_A_CHECKPOINT = 250
_IMAGENET_STEM = "timm/mobilenetv3_large_100.ra_in1k"


def train(
    material: Path, out: Path, schedule: Schedule, device_name: str = "auto", workers: int = 1
) -> None:
    """Train FETrack-Small and write its model file, resuming from a checkpoint beside `out`."""
    refuse_existing(out)
    device = choose_device(device_name)
    torch.set_num_threads(max(torch.get_num_threads() - workers, 1))
    torch.manual_seed(schedule.seed)
    network = SmallNetwork()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    use_kernels(network, next(candidate_kernels("auto", device)))
    optimisers = _optimisers(network, schedule)
    checkpoint = out.with_suffix(".checkpoint")
    if checkpoint.exists():
        first_step = _resume(checkpoint, schedule, network, optimisers)
    else:
        first_step = 0
        _load_imagenet_stem(network)

    steps = range(first_step, schedule.steps)
    batch = schedule.batch
    loader = DataLoader(
        SimulatedPairs(material, SMALL, schedule.seed),
        batch_sampler=(list(range(step * batch, (step + 1) * batch)) for step in steps),
        num_workers=workers,
        multiprocessing_context="spawn" if workers else None,
    )
    progress = tqdm(loader, initial=first_step, total=schedule.steps, mininterval=2)
    mean_iou = 0.0
    for step, pairs in enumerate(progress, first_step):
        pairs = Pair(*(tensor.to(device) for tensor in pairs))
        iou = _learn(network, optimisers, pairs, schedule.rate_at(step))
        mean_iou += (iou - mean_iou) / min(step - first_step + 1, 200)
        progress.set_postfix(iou=f"{mean_iou:.3f}", refresh=False)
        if (step + 1) % _STEPS_A_CHECKPOINT == 0:
            _save(checkpoint, step + 1, schedule, network, optimisers)
    write_model_file(out, calibrated_spec(network.cpu(), loader.dataset, schedule), network)


def calibrated_spec(network: SmallNetwork, pairs: Dataset[Pair], schedule: Schedule) -> ModelSpec:
    """Calibrate on the pairs that follow the last one trained on."""
    use_kernels(network, next(candidate_kernels("auto", torch.device("cpu"))))
    first = schedule.steps * schedule.batch
    unseen = DataLoader(
        pairs, schedule.batch, sampler=range(first, first + schedule.calibration_pairs)
    )
    try:
        return replace(SMALL, calibration=fit_calibration(outcomes_on_pairs(network, unseen)))
    except InputError as error:  # the weights are worth keeping all the same
        _log.warning("The model is saved without a calibration: %s", error)
        return SMALL


def _load_imagenet_stem(network: SmallNetwork) -> None:
    network.stem.load_timm(load_file(hf_hub_download(_IMAGENET_STEM, "model.safetensors")))


def _optimisers(network: SmallNetwork, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, AdamW for the rest."""
    matrices = [
        layer.weight
        for layer in network.modules()
        if isinstance(layer, nn.Linear)
        and layer.weight.requires_grad
        and min(layer.weight.shape) >= 24
    ]
    taken = set(map(id, matrices))
    rest = [p for p in network.parameters() if p.requires_grad and id(p) not in taken]
    return [
        torch.optim.Muon(
            matrices, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0, fused=True),
    ]


def _learn(
    network: nn.Module, optimisers: list[torch.optim.Optimizer], pairs: Pair, rate: float
) -> float:
    device = pairs.box.device
    with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
        maps = network(*map(normalise, pairs[:4]), pairs.target_size)
    loss, iou = dense_loss(maps, pairs.box, pairs.present)
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()
    return float(iou)


def _save(
    path: Path,
    step: int,
    schedule: Schedule,
    network: nn.Module,
    optimisers: list[torch.optim.Optimizer],
) -> None:
    state = {
        "format_version": _CHECKPOINT_VERSION,
        "step": step,
        "schedule": asdict(schedule),
        "network": network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    with staged(path, overwrite=True) as draft:
        torch.save(state, draft)


def _resume(
    path: Path, schedule: Schedule, network: nn.Module, optimisers: list[torch.optim.Optimizer]
) -> int:
    state = torch.load(path, "cpu", weights_only=True)
    # Only the length may change, so that a run can be extended or cut short.
    if Schedule(**state["schedule"] | {"steps": schedule.steps}) != schedule:
        raise InputError(f"{path} belongs to a run with other settings: {state['schedule']}")
    network.load_state_dict(state["network"])
    for optimiser, saved in zip(optimisers, state["optimisers"]):
        optimiser.load_state_dict(saved)
    return int(state["step"])
