"""Training a network on simulated pairs."""
