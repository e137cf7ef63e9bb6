"""Run every benchmark, or those named: python -m benchmarks kernels requests"""

import os
import sys
from importlib import import_module

PARTS = [
    "kernels",
    "requests",
    "tables",
    "orders",
    "review",
    "learning",
    "doors",
    "endurance",
    "accuracy",
]

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for part in sys.argv[1:] or PARTS:
        import_module(f"benchmarks.{part}").main()
