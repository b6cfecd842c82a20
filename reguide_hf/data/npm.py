"""Pinned npm packages, fetched once by the user's own npm and checked against their digests."""

import base64
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from huggingface_hub import cached_assets_path


def tarball(package: str, integrity: str) -> Path:
    """The archive of `package` (NAME@VERSION), whose digest must be `integrity` as npm writes it."""
    folder = cached_assets_path("reguide_hf", namespace="npm")
    path = folder / f"{package.replace('/', '+')}.tgz"
    if not path.exists():
        if not (npm := shutil.which("npm")):
            raise OSError(f"Fetching {package} needs npm, which is not on PATH. Install Node.js.")
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            done = subprocess.run([npm, "pack", "--ignore-scripts", package], cwd=scratch, capture_output=True)
            if done.returncode:
                raise OSError(f"npm could not fetch {package}. Run `npm pack {package}` to see why.")
            next(Path(scratch).glob("*.tgz")).replace(path)
    if integrity_of(path) != integrity:
        path.unlink()
        raise OSError(f"{package} does not match its pinned digest. Check your npm registry, then run this again.")
    return path


def integrity_of(path: Path) -> str:
    return f"sha512-{base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()}"
