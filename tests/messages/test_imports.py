import importlib.util
import subprocess
import sys

import pytest
from support.samples import CPU_JAX

OURS = """
import pickle, sys
from tfproto import xplane_pb2 as ours
from tfproto.profile_data import ProfileData
data = open(sys.argv[1], "rb").read()
space = pickle.loads(pickle.dumps(ours.XSpace.FromString(data)))
assert ours.XSpace.from_dict(space.to_dict()) == space
assert ProfileData.from_file(sys.argv[1]).find_plane_with_name("/host:CPU")
"""
FRAMEWORKS = """
import jax
from tensorflow.tsl.profiler.protobuf import xplane_pb2 as theirs
"""


def run(script):
    subprocess.run([sys.executable, "-c", script, CPU_JAX], check=True)


def test_classes_are_made_on_first_use():
    run(
        "import sys, tfproto\n"
        "assert 'tfproto._messages.classes' not in sys.modules\n"
        "assert tfproto.XEvent is tfproto.xplane_pb2.XEvent"
    )


def test_no_other_package_is_needed():
    run("import sys; sys.modules.update(google=None, numpy=None)" + OURS)


@pytest.mark.oracle
@pytest.mark.parametrize("imports", [OURS + FRAMEWORKS, FRAMEWORKS + OURS], ids=["first", "last"])
def test_beside_the_frameworks(imports):
    if not all(map(importlib.util.find_spec, ["jax", "tensorflow"])):
        pytest.skip("needs jax and tensorflow")
    run(imports + "assert str(theirs.XSpace.FromString(data)) == str(space)")
