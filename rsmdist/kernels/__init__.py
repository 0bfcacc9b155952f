"""Hot primitives. Each has a plain PyTorch form for any device, and a tuned form for CPUs."""
