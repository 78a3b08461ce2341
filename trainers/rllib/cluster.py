"""The one place that starts Ray."""

import atexit
import logging
import os
import shutil
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import ray
from platformdirs import user_cache_path
from ray._private import ray_constants

from swarm_envs.support.errors import InputError

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}


def start_ray(address: str | None = None, **options: Any) -> None:
    """Join the cluster at `address` or RAY_ADDRESS, or else start a Ray that stays on this machine.

    Does nothing if Ray is running. The options go to `ray.init`.
    """
    if ray.is_initialized():
        return
    os.environ.update(_QUIET)
    options = {"logging_level": logging.ERROR, "log_to_driver": False, **options}
    address = address or os.environ.get("RAY_ADDRESS")
    if address and address != "local":
        try:
            ray.init(address, **options)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    else:
        with on_this_machine():
            ray.init("local", include_dashboard=False, **options)


@cache  # Ray keeps its access token there, and a process remembers the first one
def _scratch_home() -> Path:
    home = Path(tempfile.mkdtemp(prefix="swarm-envs-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    # Ray probes cloud metadata addresses unless it finds this file in its home folder.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    if (token := Path.home() / ".ray/auth_token").is_file():
        (home / ".ray").mkdir()
        shutil.copy(token, home / ".ray")
    return home


@contextmanager
def on_this_machine() -> Iterator[None]:
    """Ray processes started in this block bind to loopback and contact no other host."""
    os.environ.update(_QUIET)
    # Otherwise Ray finds its address through a public DNS server. It reads the switch on import.
    ray_constants.ENABLE_RAY_CLUSTER = False
    home = _scratch_home()
    inherited = {
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        "HOME": str(home),
        "USERPROFILE": str(home),
        # What lives under the real home folder must still be found.
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": str(user_cache_path()),
    }
    before = {name: os.environ[name] for name in inherited if name in os.environ}
    os.environ.update(inherited)
    try:
        yield
    finally:
        for name in inherited:
            del os.environ[name]
        os.environ.update(before)
