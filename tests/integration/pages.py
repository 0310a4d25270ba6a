"""Works a real npm client in a process of its own, one action at a time."""

import json
import subprocess
from contextlib import contextmanager

from tests.helpers import ROOT


class Page:
    """The actions are those of `js/page.js`. An error of the client's fails the test."""

    def __init__(self, process):
        self._process = process
        self.messages = []
        self.asked = []  # The names of the calls that the page asks the user about.

    def begin(self, *action):
        print(json.dumps(action), file=self._process.stdin, flush=True)
        held = json.loads(self._process.stdout.readline())
        assert not held["errors"], held["errors"]
        self.messages, self.asked = held["messages"], held["asked"]

    def do(self, *action):
        self.begin(*action)
        self.settle()

    def settle(self):
        self.begin("settle")

    def wait_for(self, text):
        self.begin("until", text)

    @property
    def roles(self):
        return [message["role"] for message in self.messages]

    @property
    def shown(self):
        return shown(self.messages)


def shown(messages):
    """What a reader sees in either protocol's messages, in order: texts, calls' names, results and data."""
    seen = []
    for message in messages:
        for part in message.get("parts", ()):
            if part["type"].startswith("tool-"):
                seen += [part["type"].removeprefix("tool-") + "()", part.get("output")]
            else:
                seen.append(part.get("text") or part.get("data"))
        seen.append(message.get("content"))
        seen += [call["function"]["name"] + "()" for call in message.get("toolCalls", ())]
    return [each for each in seen if each]


@contextmanager
def opened(client, url, messages=()):
    """A page that has just loaded these messages."""
    command = ["node", ROOT / "tests/integration/js/page.js", client, url, json.dumps(messages)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = Page(process)
            page.settle()
            yield page
        finally:
            process.kill()
