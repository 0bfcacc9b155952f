"""From images and documents to counts."""
