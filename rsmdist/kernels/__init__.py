"""Hot primitives. Each has a plain form, which is its reference, and one choice among its forms."""
