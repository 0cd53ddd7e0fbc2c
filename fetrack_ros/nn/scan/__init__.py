"""One selective scan, several kernels."""
