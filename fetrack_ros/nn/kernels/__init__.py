"""The operations of a Mamba block: one plain definition, and faster kernels held to it."""
