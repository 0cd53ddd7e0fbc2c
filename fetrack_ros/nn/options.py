"""The ways to run a model, importable without torch."""

PRECISIONS = ("auto", "float32")
SCANS = ("auto", "numba", "triton", "mamba_ssm", "torch")
