"""A loopback HTTP server that answers from a script."""

import socket
import struct
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RESET, STALL = "reset", "stall"


class Server(ThreadingHTTPServer):
    """A script's steps are bytes to send, seconds to wait, an Event to wait for, RESET or STALL."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.connections = 0
        self.requests = []
        self.queued = []
        self.client_left = threading.Event()
        self.before_headers = threading.Event()  # While it is clear, the headers are held back.
        self.before_headers.set()
        self.closing = threading.Event()
        self.answer()

    def answer(self, *steps, status=200, headers=None, chunked=True):
        self.script = steps, status, {"content-type": "text/event-stream"} | (headers or {}), chunked

    def stall_before_headers(self):
        """Take each request, and send nothing until the client leaves."""
        self.answer(STALL, status=None)

    def answer_in_turn(self, *scripts):
        """Give each request the next of these lists of steps."""
        self.queued = list(scripts)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.before_headers.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        self.server.requests.append(self.rfile.read(int(self.headers.get("content-length", 0))))
        steps, status, headers, chunked = self.server.script
        steps = self.server.queued.pop(0) if self.server.queued else steps
        if status is None:
            return self._stall()
        self.server.before_headers.wait(30)
        self.send_response(status)
        for name, value in (
            headers | ({"transfer-encoding": "chunked"} if chunked else {"connection": "close"})
        ).items():
            self.send_header(name, value)
        self.end_headers()
        for step in steps:
            if isinstance(step, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(step), step) if chunked else step)
            elif isinstance(step, float):
                self.server.closing.wait(step)
            elif isinstance(step, threading.Event):
                step.wait(30)
            else:
                return self._reset() if step == RESET else self._stall()
        self.wfile.write(b"0\r\n\r\n" if chunked else b"")

    do_GET = do_POST

    def _reset(self):
        self.close_connection = True
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def _stall(self):
        self.close_connection = True
        self.connection.settimeout(30)
        with suppress(ConnectionError):
            self.connection.recv(1)
        self.server.client_left.set()

    def log_message(self, *arguments):
        pass
