"""Run one maker: python -m benchmarks.make MODULE TARGET SCALE OPTIONS_AS_JSON."""

import importlib
import json
import sys
from pathlib import Path

module, target, scale, options = sys.argv[1:]
maker = importlib.import_module(f"benchmarks.make.{module}")
maker.make(Path(target), float(scale), **json.loads(options))
