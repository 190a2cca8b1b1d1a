import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.timing import Bench

NAMES = (
    "cutout",
    "web",
    "efforts",
    "recipes",
    "formats",
    "scale",
    "interfaces",
    "gpu",
    "moderation",
    "service",
    "delivery",
    "ledger",
    "quality",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run these on an otherwise idle machine.")
parser.add_argument("names", nargs="+", choices=NAMES)
parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared" / "corpus")
parser.add_argument("--rounds", type=int, default=3, help="how often each side runs; the median is reported")
parser.add_argument("--only", default="", help="for interfaces: the jobs whose name holds this")
arguments = parser.parse_args()
for name in arguments.names:
    print(f"\n## {name}\n")
    with tempfile.TemporaryDirectory(prefix="photomill-bench-") as scratch:
        importlib.import_module(f"benchmarks.{name}").main(
            Bench(arguments.corpus.resolve(), Path(scratch), arguments.rounds, arguments.only)
        )
