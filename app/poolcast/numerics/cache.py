"""Where compiled kernels are kept.

numba watches only a kernel's own file, and would run stale code from the others that it calls. So
the folder is named by a hash of all of the package's source.
"""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
_BESIDE_THE_SOURCE = _PACKAGE / "__pycache__"


@cache
def kernel_folder() -> Path | None:
    """None if nowhere can be written to: numba reads a cache only where it could also write."""
    source = b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    name = f"poolcast-kernels-{hashlib.sha256(source).hexdigest()[:16]}"
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    for base in [
        *([Path(chosen)] if chosen else []),
        _BESIDE_THE_SOURCE,
        user_cache_path("poolcast"),
    ]:
        with suppress(OSError):
            return _made_ready(base / name)
    return None


def _made_ready(folder: Path) -> Path:
    if not folder.exists():
        built_in = _BESIDE_THE_SOURCE / folder.name
        if built_in.exists():  # as in an image, whose own folder is read-only
            shutil.copytree(built_in, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        elif folder == built_in:
            for outdated in _BESIDE_THE_SOURCE.glob("poolcast-kernels-*"):
                if outdated != folder:
                    shutil.rmtree(outdated, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def forget(function_name: str) -> None:
    if folder := kernel_folder():
        for path in folder.glob(f"*/*.{function_name}-*"):
            with suppress(OSError):
                path.unlink()
