"""Starting a Ray of our own, or joining a running one."""

import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from exchange.errors import IsaError
from isa_core.progress import Progress

_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray to loopback
    "RAY_AUTH_MODE": "token",  # or anyone with an account here could run code as this user
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
_TOKEN = secrets.token_hex(32)
"""Ray reads it once in a process."""


def check_installed() -> None:
    if not find_spec("ray"):
        raise IsaError(
            "A cluster needs Ray, which is not installed. Install isa with its extra, as in "
            "pip install '.[ray]', or set `cluster` to \"none\"."
        )


@contextmanager
def connected(address: str, progress: Progress) -> Iterator[None]:
    """A program that has connected to Ray itself keeps that connection."""
    check_installed()
    with ExitStack() as stack:
        if not ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
            if address == "local":
                stack.enter_context(patch.dict(os.environ, _PRIVATE, RAY_AUTH_TOKEN=_TOKEN))
                # Ray may have been imported before that was set.
                stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            _join(address, stack)
        import ray

        own = ray.cluster_resources()
        progress.say(f"Ray has {own.get('CPU', 0):.0f} CPU(s) and {own.get('GPU', 0):.0f} GPU(s).")
        yield


def _join(address: str, stack: ExitStack) -> None:
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    with (
        # Even with the dashboard and usage reports off, this server asks the clouds' metadata
        # addresses where it runs. Ray has no setting for that.
        patch("ray._private.node.Node.start_api_server"),
        # Workers import from this folder, and a session's has an `exchange` in it.
        chdir(Path(__file__).parents[3]),
    ):
        try:
            ray.init(
                address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR
            )
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            ray.shutdown()
            raise IsaError(
                f"The Ray cluster {address} cannot be used ({error}). Check it with `ray status` "
                'on this machine, or set `cluster` to "none".'
            ) from error
    stack.callback(ray.shutdown)
    if on_sigterm is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own would not let the engine end cleanly
