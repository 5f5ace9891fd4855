import os
import signal
import sysconfig

from hypothesis import HealthCheck, settings

# A shell starts background jobs with SIGINT ignored, which would defeat the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Some tests want silence from a child process, which would say that tfproto turned the GIL on.
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    os.environ["PYTHON_GIL"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
