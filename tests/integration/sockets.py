"""A WebSocket server on loopback, and each real client's connection to it, with a dummy key."""

import ipaddress
import json
import ssl
from collections.abc import Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import aiohttp
import openai
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google import genai
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

HOST = "127.0.0.1"
REQUEST = {"type": "response.create"}


class Close(NamedTuple):
    """In a reply: the server closes with this code, or with None drops the socket and sends no close frame."""

    code: int | None


class Client(NamedTuple):
    connection: object  # What `Session` is given.
    ask: Callable[[], Awaitable]  # Sends a request, in the client's own way.
    receive: Callable[[], Awaitable]  # Reads one frame, with no session.


def write_certificate(path):
    """A self-signed certificate for loopback and its key, in one file. google-genai speaks only TLS."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    dates = now - timedelta(days=1), now + timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *dates)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@asynccontextmanager
async def _serving(replies, tls):
    async def talk(socket):
        waiting = iter(replies)
        async for request in socket:
            for frame in [{"setupComplete": {}}] if "setup" in json.loads(request) else next(waiting):
                if not isinstance(frame, Close):
                    await socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)
                elif frame.code:
                    return await socket.close(frame.code, "Made up.")
                else:
                    return socket.transport.close()

    async with serve(talk, HOST, 0, ssl=tls) as server:
        yield f"{HOST}:{server.sockets[0].getsockname()[1]}"


@asynccontextmanager
async def _websockets(address):
    async with connect(f"ws://{address}", proxy=None) as socket:
        yield Client(socket, lambda: socket.send(json.dumps(REQUEST)), socket.recv)


@asynccontextmanager
async def _aiohttp(address):
    async with aiohttp.ClientSession() as http, http.ws_connect(f"ws://{address}") as socket:
        yield Client(socket, lambda: socket.send_json(REQUEST), socket.receive_str)


def _openai(address):
    return openai.AsyncOpenAI(api_key="dummy", base_url=f"http://{address}", websocket_base_url=f"ws://{address}")


@asynccontextmanager
async def _openai_responses(address):
    async with _openai(address) as sdk, sdk.responses.connect() as connection:
        yield Client(connection, lambda: connection.send(REQUEST), connection.recv)


@asynccontextmanager
async def _openai_realtime(address):
    async with _openai(address) as sdk, sdk.realtime.connect(model="made-up") as connection:
        yield Client(connection, connection.response.create, connection.recv)


@asynccontextmanager
async def _genai(address, certificate):
    trust = ssl.create_default_context(cafile=certificate)
    options = {"base_url": f"https://{address}", "async_client_args": {"ssl": trust}}
    sdk = genai.Client(api_key="dummy", vertexai=False, http_options=options)
    async with sdk.aio as aio, aio.live.connect(model="made-up") as live:

        async def receive():
            return [message async for message in live.receive()]

        yield Client(live, lambda: live.send_realtime_input(text="When?"), receive)


_PLAIN_CLIENTS = {
    "websockets": _websockets,
    "aiohttp": _aiohttp,
    "responses.connect": _openai_responses,
    "realtime.connect": _openai_realtime,
}


@asynccontextmanager
async def connected(name, replies, certificate=None):
    """That client, connected to a server which answers each request with the next list of frames."""
    if name in _PLAIN_CLIENTS:
        async with _serving(replies, None) as address, _PLAIN_CLIENTS[name](address) as client:
            yield client
        return
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    async with _serving(replies, tls) as address, _genai(address, certificate) as client:
        yield client
