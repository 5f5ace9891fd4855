import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.oracle
@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
def test_fresh_dumps_records_and_tensors(tmp_path):
    script = Path(__file__).with_name("tensorflow_oracle.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.stdout.endswith("all agree\n"), done.stderr[-3000:]
