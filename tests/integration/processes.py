"""Starts a program that listens on loopback, and stops it again."""

import socket
import subprocess
import time
from contextlib import contextmanager

from tests.helpers import ROOT


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(port, *command, **options):
    with subprocess.Popen(
        [str(part) for part in command], **{"cwd": ROOT, "stdout": subprocess.DEVNULL} | options
    ) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None, f"{command[0]} exited"
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()
