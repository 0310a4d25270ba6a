"""The back end for `useChat`, over loopback."""

import subprocess
import sys

import httpx

from tests.integration.processes import free_port, listening


def test_a_chat_with_sub_agents_and_an_approval_outlives_the_server(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/api/chat"
    command = [sys.executable, "-m", "examples.use_chat", "--port", port, "--database", tmp_path / "chats.db"]
    said = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "See the tides and book."}]}
    with listening(port, *command, stderr=subprocess.DEVNULL):
        assert "tool-approval-request" in httpx.post(url, json={"id": "chat", "messages": [said]}).text

    with listening(port, *command, stderr=subprocess.DEVNULL):
        messages = httpx.get(f"{url}/chat").json()
        parts = messages[1]["parts"]
        assert sum("within" in str(part.get("providerMetadata")) for part in parts) == 2
        (booking,) = [part for part in parts if part.get("state") == "approval-requested"]
        booking.update(state="approval-responded", approval=booking["approval"] | {"approved": True})
        post = {"id": "chat", "messages": messages}
        assert "is booked" in httpx.post(url, json=post).text
        assert httpx.post(url, json=post).status_code == 400
        assert "is booked" in httpx.get(f"{url}/chat").text
