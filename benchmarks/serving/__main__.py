import argparse
import json
from pathlib import Path

from . import PARTS, report, run


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.serving", description="Times calls through the service.")
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated; default: every part")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the measurements")
    parser.add_argument("--triton-python", metavar="PATH", help="a Python of this version that has nvidia-pytriton")
    options = parser.parse_args()
    results = run(triton_python=options.triton_python, only=options.only)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    print(report(results))


if __name__ == "__main__":
    main()
