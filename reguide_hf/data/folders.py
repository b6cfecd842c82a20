"""Files that a data set names or ships, kept inside its folder."""

import hashlib
import itertools
import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable
from glob import escape
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants

NAMES_TRIED = 20


def cache_folder(kind: str, *identity: object) -> Path:
    """Where something derived from `identity` is kept, in the Hugging Face cache. It may not exist yet."""
    name = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return Path(constants.HF_ASSETS_CACHE) / "reguide_hf" / kind / name


def inside(folder: Path, name: str) -> Path:
    """`folder / name`, unless the name or a link on its way leads out of the folder."""
    folder = Path(os.path.abspath(folder))
    path = Path(os.path.abspath(folder / name.replace("\\", "/")))
    real_folder, hub_cache = folder.resolve(), Path(constants.HF_HUB_CACHE).resolve()
    # The Hub's cache stores each file of a snapshot as a link to elsewhere in the cache.
    cached = real_folder.is_relative_to(hub_cache) and path.is_relative_to(folder)
    if not path.resolve().is_relative_to(hub_cache if cached else real_folder):
        raise ValueError(f"{name!r} leads outside {folder}.")
    return path


def unpacked(archive: Path) -> Path:
    """The folder that holds a zip or tar file's contents. It is unpacked once."""
    status = archive.stat()
    folder = cache_folder("unpacked", str(archive.resolve()), status.st_size, status.st_mtime_ns)
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.is_dir():
            _extract(archive, Path(scratch) / "contents")
            shutil.move(Path(scratch) / "contents", folder)
    return folder


def _extract(archive: Path, folder: Path) -> None:
    folder.mkdir()
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                for name in zipped.namelist():
                    inside(folder, name)
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tarred:
                tarred.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, ValueError) as error:
        raise ValueError(f"{archive} was not unpacked: {error} Download it again from a source you trust.") from error


def image_folder(place: Path, names: Iterable[str]) -> Path:
    """The folder, in or below a folder or archive, from which the first of `names` that is there can be reached."""
    place = unpacked(place) if place.is_file() else place
    if not place.is_dir():
        raise FileNotFoundError(f"There is no folder or archive of images at {place}. Check the path.")
    for name in itertools.islice(names, NAMES_TRIED):
        relative = inside(place, name).relative_to(os.path.abspath(place))
        for depth in range(4):
            for found in sorted(place.glob("*/" * depth + escape(relative.as_posix()))):
                return inside(place, str(found.parents[len(relative.parts) - 1].relative_to(place)))
    return place
