"""Measures runner beside its peers, and exits 1 if a required ratio is missed. Run it on a quiet Linux machine."""

import argparse
import sys

from benchmarks import commands, functions, launches, steps

PARTS = {
    "run": commands.run,
    "sweep": commands.sweep,
    "comparison": commands.comparison,
    "memory": commands.memory,
    "function": functions.run,
    "command": functions.command,
    "scaling": commands.scaling,
    "steps": steps.run,
    "optimizers": steps.optimizers,
    "launches": launches.run,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
results = [met for part in parser.parse_args().only for met in PARTS[part]()]
sys.exit(0 if all(results) else 1)
