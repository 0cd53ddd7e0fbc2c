"""The settings that the API, the commands and the node share, importable without torch."""

PRECISIONS = ("auto", "float32")
WINDOWS = ("model", "exposure")
SCANS = ("auto", "numba", "triton", "mamba_ssm", "torch")
