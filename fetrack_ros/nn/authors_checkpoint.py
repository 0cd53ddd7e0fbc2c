"""The checkpoint file of Mamba-FETrack's authors, read without running any code from it."""

import pickle
import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from fetrack_ros.errors import InputError
from fetrack_ros.nn.model_file import fill
from fetrack_ros.nn.paper import PaperNetwork

_TENSOR_MAKERS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
}
_STORED_BUT_UNUSED = re.compile(r"backbone\.cls_token|cross_mamba\.(norm1|norm2|dwconv)\..*")
# From the release's names to ours, applied in order.
_RENAMES = (
    (r"^cross_mamba\.cross_mamba\.", "fusion.mixer."),
    (r"mixer\.in_proj", "in_proj"),
    (r"patch_embed\.proj", "patch_embed"),
    (r"conv1d(_b)?\.", "conv_"),
    (r"dt_proj(_b)?\.bias", "selection.dt_bias"),
    (r"(x_proj|dt_proj)(_b)?\.weight", r"selection.\1"),
    (r"\.A(_b)?_log$", ".selection.A_log"),
    (r"\.D(_b)?$", ".selection.D"),
)
_SECOND_PATH = re.compile(r"_b(\.|_log|$)")


class _Inert:
    """Stands in for every other class or function that the pickle names, and does nothing."""

    def _ignore(self, *_: Any, **__: Any) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _TENSOR_MAKERS.get((module, name), _Inert)


def read_authors_checkpoint(path: Path) -> PaperNetwork:
    contents = _unpickle(path)
    weights = contents.get("net") if isinstance(contents, dict) else None
    if not isinstance(weights, dict):
        keys = ", ".join(map(str, list(contents)[:5])) if isinstance(contents, dict) else "none"
        raise InputError(
            f"{path} is not a Mamba-FETrack checkpoint: it has no weights under 'net' "
            f"(its keys: {keys}). The authors' trained file is Mamba_FETrack_ep0050.pth"
        )
    with torch.device("meta"):  # drawing 33 million random weights first would be wasted
        network = PaperNetwork()
    fill(network, _in_our_layout(weights), path)
    return network


def _in_our_layout(weights: dict) -> dict[str, Tensor]:
    """Our names, with each mixer's two paths in one tensor that has its inputs first."""
    ours, paths = {}, {}
    for name, tensor in weights.items():
        if isinstance(tensor, Tensor) and not _STORED_BUT_UNUSED.fullmatch(str(name)):
            our_name = _our_name(str(name))
            if re.search(r"\.mixer\.(conv_|selection)", our_name):
                paths[our_name, bool(_SECOND_PATH.search(name))] = tensor
            elif our_name.endswith("patch_embed.weight") and tensor.ndim == 4:
                ours[our_name] = tensor.permute(0, 2, 3, 1).flatten(1)
            else:
                ours[our_name] = tensor
    for (name, is_second), second in paths.items():
        if is_second and (first := paths.get((name, False))) is not None:
            pair = torch.stack([first, second]) if first.shape == second.shape else torch.empty(0)
            ours[name] = pair.flatten(2).transpose(1, 2) if pair.ndim > 2 else pair
    return ours


def _unpickle(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(name).name for name in archive.namelist()}
    except zipfile.BadZipFile:
        raise InputError(f"{path} is cut off: download it again") from None
    # torch.load would hand a TorchScript archive, which is code, to its interpreter.
    if "data.pkl" not in members or "constants.pkl" in members:
        raise InputError(f"{path} is an archive, but not a checkpoint of weights")
    restricted = SimpleNamespace(__name__=__name__, Unpickler=_TensorUnpickler)
    try:
        return torch.load(path, "cpu", pickle_module=restricted, weights_only=False, mmap=True)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path} is damaged: {error}") from error


def _our_name(name: str) -> str:
    if head := re.fullmatch(r"box_head\.conv(\d)_(ctr|size|offset)\.(.*)", name):
        return f"head.{head[2]}.{int(head[1]) - 1}.{head[3]}"
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name
