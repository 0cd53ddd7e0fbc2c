"""The whole tracking step of each network, beside its peers."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress

import torch

from fetrack_ros.errors import InputError
from fetrack_ros.evaluation.timing import Figure, side_by_side
from fetrack_ros.nn.kernels.choice import candidate_kernels
from fetrack_ros.nn.kernels.plain import Kernels
from fetrack_ros.nn.loading import SHIPPED_MODEL, tuned_model
from fetrack_ros.nn.model import Model
from fetrack_ros.nn.model_file import read_model_file
from fetrack_ros.nn.network import Network
from fetrack_ros.nn.paper import PaperNetwork
from fetrack_ros.nn.spec import PAPER, ModelSpec
from fetrack_ros.sources.simulator.demo_scene import DemoScene
from fetrack_ros.tracking.tracker import Tracker


def network_figures(device: torch.device, seconds: float) -> Iterator[Figure]:
    torch.manual_seed(0)
    # Random weights take as long as trained ones.
    yield from _compare(PAPER, PaperNetwork(), device, 3 * seconds)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield from _compare(*read_model_file(SHIPPED_MODEL), device, seconds)
    torch.set_num_threads(threads)


def _compare(
    spec: ModelSpec, network: Network, device: torch.device, seconds: float
) -> Iterator[Figure]:
    models = {
        f"precision {precision}": tuned_model(spec, copy.deepcopy(network), device, precision)
        for precision in ("auto", "float32")
    }
    peers = {"plain PyTorch": Model(spec, copy.deepcopy(network), device, Kernels())}
    with suppress(InputError):  # it needs CUDA, and is an optional extra
        kernels = next(candidate_kernels("mamba_ssm", device))
        for name, graphed in (("mamba-ssm, eager", False), ("mamba-ssm, CUDA graph", True)):
            peers[name] = Model(spec, copy.deepcopy(network), device, kernels, graphed=graphed)
    everything = models | peers
    times_s = side_by_side({name: _stepper(model) for name, model in everything.items()}, seconds)
    for name, model in everything.items():
        note = f"{model}; threads: {torch.get_num_threads()}"
        yield Figure(f"{spec.network} step, {name}", 1000 * times_s[name], "ms", note)
    for name in models:
        for peer in peers:
            yield Figure(
                f"{spec.network}, {name}, beside {peer}", times_s[peer] / times_s[name], "x"
            )


def _stepper(model: Model) -> Callable[[], object]:
    scene, tracker = DemoScene(2), Tracker(model)
    first, second = scene
    tracker.start(first, scene.true_box(0))
    return lambda: tracker.update(second)
