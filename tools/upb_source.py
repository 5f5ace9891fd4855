"""Finds or fetches upb, which its makers ship in the source distribution of protobuf."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "7.37.1"
SHA256 = "31850dc4fd9169be656bcf8f02821cf58f952e50470e5d528490e07d0cdf6019"
OVERRIDE = "TFPROTO_UPB_DIR"

# Relative, because setuptools refuses absolute source paths.
ROOT = Path("third_party", "upb")
_STAMP = ROOT / "VERSION"
_WANTED = ("LICENSE", "upb/**/*.*", "utf8_range/*.*", "google/protobuf/*.[ch]")


def ensure() -> None:
    """Put the pinned upb into ROOT, unless it is there already."""
    if OVERRIDE in os.environ:
        _install(Path(os.environ[OVERRIDE]))
    elif not _STAMP.exists() or _STAMP.read_text() != VERSION:
        with tempfile.TemporaryDirectory() as scratch:
            _install(_download(Path(scratch)))


def sources() -> list[str]:
    return sorted(path.as_posix() for path in ROOT.rglob("*.c") if "decode_fast" not in str(path))


def include_dirs() -> list[str]:
    return [str(ROOT), str(ROOT / "utf8_range")]


def _download(scratch: Path) -> Path:
    requirements = scratch / "requirements.txt"
    requirements.write_text(f"protobuf=={VERSION} --hash=sha256:{SHA256}\n")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    command += ["--no-binary=protobuf", "--no-build-isolation", "--require-hashes"]
    command += [f"--requirement={requirements}", f"--dest={scratch}"]
    if subprocess.run(command, check=False).returncode:
        raise SystemExit(
            f"tfproto needs upb, and pip could not download the source of protobuf {VERSION}, "
            f"which holds it. To build offline, unpack protobuf-{VERSION}.tar.gz and name its "
            f"folder in {OVERRIDE}."
        )
    shutil.unpack_archive(scratch / f"protobuf-{VERSION}.tar.gz", scratch)
    return scratch / f"protobuf-{VERSION}"


def _install(unpacked: Path) -> None:
    if not (unpacked / "upb").is_dir():
        raise SystemExit(f"{unpacked} has no upb/: expected protobuf-{VERSION}.tar.gz, unpacked.")
    if unpacked.resolve() == ROOT.resolve():
        return
    shutil.rmtree(ROOT, ignore_errors=True)
    for pattern in _WANTED:
        for path in unpacked.glob(pattern):
            copy = ROOT / path.relative_to(unpacked)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy)
    _STAMP.write_text(VERSION)
