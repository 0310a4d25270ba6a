"""Starts the example gateway, and runs llm-comply against it."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.integration.processes import free_port, listening

COMPLY_FORMATS = {"open-responses": "/v1", "openai-chat": "/v1", "anthropic": "/v1", "google-genai": ""}


@contextmanager
def gateway(*arguments, **options):
    port = free_port()
    command = sys.executable, "-m", "examples.gateway", "--port", port, *arguments
    with listening(port, *command, **{"stderr": subprocess.DEVNULL} | options):
        yield f"http://127.0.0.1:{port}"


def comply(url, api, *arguments):
    """The errors of each test that it runs, by the test's id."""
    program = Path(sys.executable).with_name("llm-comply")
    command = [
        program,
        "--format",
        api,
        "-u",
        url + COMPLY_FORMATS[api],
        "-k",
        "dummy",
        "-m",
        "m",
        "--json",
        *arguments,
    ]
    report = json.loads(subprocess.run(command, capture_output=True, text=True, timeout=300).stdout)
    return {result["id"]: result.get("errors") or [] for result in report["results"] if result["status"] != "skipped"}
