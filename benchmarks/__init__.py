"""Speed and memory, as ratios side by side in one run: `python -m benchmarks`."""
