import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

GROUPS = ("waiting", "training", "features", "sweeps", "reading", "scaling", "shapes", "encoders")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description="Needs RSMDIST_DATA.")
    parser.add_argument(
        "groups",
        nargs="*",
        help=f"any of {', '.join(GROUPS)} and of gpu; or topics, panel or choosing",
    )
    parser.add_argument("--voc", type=Path, default="~/rsmdist-data/VOCdevkit/VOC2007")
    parser.add_argument("--clones", type=Path, default="~/rsmdist-data/panel", help="of the panel")
    options = parser.parse_args()
    alone, clones = (
        {"panel", "choosing", "topics"} & set(options.groups),
        options.clones.expanduser(),
    )
    if alone and len(options.groups) > 1:
        parser.error(f"{min(alone)} has a table of its own, so name no other group")
    if alone - {"topics"}:
        sys.exit(import_module("benchmarks.panel").main(clones, "panel" in alone))
    if "RSMDIST_DATA" not in os.environ or set(options.groups) - {*GROUPS, "gpu", "topics"}:
        parser.error("set RSMDIST_DATA to the folder of counts, and name only known groups")
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would slow the peers down
        os.environ.pop(name, None)
    if alone:
        sys.exit(import_module("benchmarks.topics").main(clones))
    print(
        "| Work | rsmdist | Against | Ratio | Target |\n| --- | --- | --- | --- | --- |", flush=True
    )
    for group in options.groups or GROUPS:
        import_module(f"benchmarks.{group}").main(options.voc.expanduser())
