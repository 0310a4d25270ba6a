"""Starts a program that listens on loopback, and stops it again."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import uvicorn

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


@contextmanager
def serving(app):
    """An ASGI app on loopback, in a thread. It gives the URL."""
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=port, log_level="warning", ws="none"))
    (thread := threading.Thread(target=server.run)).start()
    try:
        while not server.started and thread.is_alive():
            thread.join(0.02)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()


def node(script, *arguments, input=None):
    """Run a script of the js folder, and return the JSON that it prints."""
    command = ["node", ROOT / "tests/integration/js" / script, *arguments]
    done = subprocess.run(command, input=input, stdout=subprocess.PIPE, text=True, timeout=600, check=True)
    return json.loads(done.stdout)
