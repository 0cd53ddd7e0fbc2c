"""Networks, their kernels and their files."""
