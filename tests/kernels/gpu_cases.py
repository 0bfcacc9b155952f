"""Every variant of the Triton kernels."""

CASES = [
    ("batches", {}),
    ("dropout", {}),
    ("loss", {}),
    ("upward", {}),
    ("upward", {"levels": 4, "wings": 0}),
    ("upward", {"wings": 3}),
    ("downward", {}),
    ("downward", {"offset": 0.0}),
    ("sampler", {}),
    ("update", {}),
    ("update", {"kind": "slope", "wings": 3}),
    ("update", {"kind": "thesis", "adam": False, "wings": 0}),
    ("nearest", {}),
    ("nearest", {"width": 3, "levels": 2, "count": 5}),
    ("nearest", {"width": 161, "count": 2}),
    ("sift", {}),
    ("sift", {"root": False}),
]
