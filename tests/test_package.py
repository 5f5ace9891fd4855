import os
import shutil
import subprocess
import sys
from pathlib import Path

import tfproto


def test_importing_loads_next_to_nothing():
    script = "import sys; old = set(sys.modules); import tfproto; print(*set(sys.modules) - old)"
    env = {**os.environ, "PYTHON_GIL": "1"}  # or a free-threaded build loads `warnings`, to warn
    output = subprocess.check_output([sys.executable, "-c", script], text=True, env=env)
    loaded = set(output.split())
    assert loaded - {"__future__"} == {"tfproto", "tfproto._errors", "tfproto._native"}


def test_every_public_name_exists():
    assert all(getattr(tfproto, name) for name in tfproto.__all__)
    assert sorted(tfproto.__all__) == dir(tfproto)


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(tfproto.__file__).parent, tmp_path / "tfproto", ignore=built)
    command = [sys.executable, "-S", "-c", "import tfproto"]
    failure = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert "pip install -e ." in failure.stderr
