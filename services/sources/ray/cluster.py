"""Join a Ray cluster, or start one that talks to nothing beyond this machine."""

import logging
import os
import signal
import site
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from online_sgd.compiled.cache import root as compile_cache
from online_sgd.errors import Error, SettingsError

from .settings import RaySettings

log = logging.getLogger(__name__)

# For each reader, room for the parcels on their way and for those that wait to be freed.
STORE_BYTES = 96 << 20
# On a machine that has TPUs, counting them would ask the cloud's metadata server.
NO_ACCELERATORS = {"TPU": 0}


def confinement(home: Path) -> dict[str, str]:
    """Variables, to be set before Ray is imported, under which it keeps to loopback and reports nothing."""
    home.mkdir(0o700, exist_ok=True)
    # Without this file in its home, Ray asks cloud metadata servers where it is, even with reports off.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
        "RAY_USAGE_STATS_ENABLED": "0",
        # Some heads still report that reports are off. With no URL to call, that fails before any socket.
        "RAY_USAGE_STATS_REPORT_URL": "off",
        "HOME": str(home.resolve()),
        # What workers would have found through the real home.
        "NUMBA_CACHE_DIR": str(compile_cache()),
        "PYTHONUSERBASE": site.getuserbase(),
    }


@contextmanager
def connected(options: RaySettings, state: Path) -> Iterator[None]:
    """Enter it on the main thread: the processes of a local Ray end with the thread that started them."""
    if not find_spec("ray"):
        raise SettingsError("--ray needs Ray; pip install 'online-sgd[ray]'")
    local = options.ray == "local"
    if options.ray not in ("local", "auto"):
        _knock(str(options.ray))
    log.info("starting Ray" if local else f"joining Ray at {options.ray}")
    with _starting(confinement(state / "ray") if local else {}):
        import ray

        own: dict[str, Any] = {
            "num_cpus": options.readers,
            "resources": NO_ACCELERATORS,
            "object_store_memory": STORE_BYTES * (options.readers + 1),
            "include_dashboard": False,
        }
        try:
            ray.init(options.ray, configure_logging=False, log_to_driver=False, **(own if local else {}))
        except Exception as error:  # Ray has no one class for a failed start
            advice = "" if local else "; the learner must run on one of its nodes, with its version and token"
            raise Error(f"cannot use Ray at {options.ray}{advice}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), 5).close()
    except (OSError, OverflowError) as error:
        raise Error(f"no Ray head answers at {address}: {error}; see --ray") from None


@contextmanager
def _starting(variables: dict[str, str]) -> Iterator[None]:
    """Afterwards the home is ours again, and so is SIGTERM, which Ray takes to exit without a checkpoint."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    handler = signal.getsignal(signal.SIGTERM)
    os.environ.update(variables)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
