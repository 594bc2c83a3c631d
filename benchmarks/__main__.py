"""Runs the benchmarks, and prints their tables in Markdown."""

import argparse
import json
from pathlib import Path

from . import kernels
from .kernels import report as kernel_report
from .kernels.suites import NAMES


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*NAMES, "serving"], default=[*NAMES, "serving"])
    parser.add_argument("--only", default="", help="just the kernel rows whose name, type and layout hold this text")
    parser.add_argument("--seed", type=int, default=1, help="draws the untuned rows")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which is slow to start")
    parser.add_argument("--triton-python", help="a Python with nvidia-pytriton, which needs its own environment")
    parser.add_argument("--json", type=Path, help="also write the results here")
    parser.add_argument("--chart", type=Path, help="draw the standard rows to this PNG")
    options = parser.parse_args()

    results = {}
    if suites := [part for part in options.parts if part != "serving"]:
        results["kernels"] = kernels.run(
            suites, seed=options.seed, only=options.only, with_compile=not options.no_compile
        )
        print(kernel_report.report(results["kernels"]), end="\n\n", flush=True)
        if options.chart:
            kernel_report.chart(results["kernels"], options.chart)
    if "serving" in options.parts:
        from . import serving

        results["serving"] = serving.run(triton_python=options.triton_python)
        print(serving.report(results["serving"]))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
