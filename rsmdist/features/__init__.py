"""From images to counts."""
