"""Programs that are not on PATH, installed from conda-forge into a cache."""

import asyncio
import fcntl
import os
import shutil
from pathlib import Path

import platformdirs
from rich.console import Console

from moorlog.errors import MoorlogError


def user_cache() -> Path:
    return platformdirs.user_cache_path("moorlog")


def install(package: str, version: str, cache: Path) -> Path:
    """The package's `bin` folder. Whoever comes second waits for the first to finish."""
    prefix = cache / f"{package}-{version}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    umask = os.umask(0o022)  # root's Postgres runs as another user, who must read it
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / f"{prefix.name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                Console(stderr=True, soft_wrap=True).out(
                    f"Installing {package} {version} from conda-forge into {prefix}"
                )
                asyncio.run(_download(f"{package} {version}.*", prefix))
                complete.touch()
    except Exception as error:  # rattler's errors share no base class
        raise MoorlogError(f"could not install {package} ({error}); put it on PATH") from error
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _download(spec: str, prefix: Path) -> None:
    import rattler  # slow to import, and needed once

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=True)
