"""Installing a program from conda-forge into the cache, with no conda."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from modelwire._local.cache import DownloadError, SetupError, announce, cache_folder, setting_up

CHANNEL = "conda-forge"

_DOWNLOAD_FAILED = 3


def install_program(package: str, version: str, program: str) -> str:
    """The path of `program` in the CPU build of `package`, which is installed first if need be."""
    prefix = cache_folder() / f"{package}-{version}"
    finished = prefix / ".installed"
    with setting_up(package):
        if not finished.exists():
            announce(f"Installing {package} {version} from conda-forge into {prefix}")
            _install_in_child(f"{package} =={version} cpu*", prefix)
            finished.touch()
    path = shutil.which(program, path=os.pathsep.join(str(prefix / name) for name in ("bin", "Library/bin")))
    if path is None:
        raise SetupError(f"{prefix} holds no {program}; delete that folder to install it again")
    return path


def _install_in_child(spec: str, prefix: Path) -> None:
    # py-rattler's threads can crash the interpreter as it exits, so it gets a process of its own.
    downloads = prefix.with_name(f"{prefix.name}.downloads")
    shutil.rmtree(prefix, ignore_errors=True)
    command = [sys.executable, "-P", "-m", __name__, CHANNEL, spec, str(prefix), str(downloads)]
    child = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if child.returncode == _DOWNLOAD_FAILED:
        raise DownloadError.of(f"{spec} from conda-forge", child.stdout)
    if child.returncode:
        raise SetupError(f"could not install {spec} from conda-forge: {' '.join(child.stdout.split())}")
    shutil.rmtree(downloads, ignore_errors=True)


async def _install(channel: str, spec: str, prefix: str, downloads: str) -> None:
    import rattler
    from rattler.networking import RetryMiddleware

    client = rattler.Client([RetryMiddleware(3)])  # The default one looks for the user's stored passwords.
    records = await rattler.solve(
        [channel],
        [spec],
        gateway=rattler.Gateway(cache_dir=Path(downloads, "index"), client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    announce(f"Downloading {len(records)} packages ({sum(r.size or 0 for r in records) / 1e6:.0f} MB).")
    await rattler.install(
        records, prefix, cache_dir=Path(downloads, "packages"), client=client, execute_link_scripts=False
    )


def _main() -> int:
    import asyncio

    try:
        asyncio.run(_install(*sys.argv[1:]))
    except KeyboardInterrupt:
        return 1
    except Exception as error:
        print(error, flush=True)
        return _DOWNLOAD_FAILED if _is_download_failure(error) else 1
    return 0


def _is_download_failure(error: Exception) -> bool:
    # py-rattler raises one class for everything that can go wrong while installing.
    return type(error).__name__ == "GatewayError" or "failed to fetch" in str(error)


if __name__ == "__main__":
    os._exit(_main())
