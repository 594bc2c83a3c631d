"""A server that follows a script, to show a client what a healthy service never does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgpack

from tests.callers.samples import POOLED, on_the_wire


def answer(status, body=b"", headers=None):
    def step(handler):
        handler.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)

    return step


def problem(status, headers=None):
    return answer(status, json.dumps({"detail": "input: no", "code": "scripted", "field": "input"}).encode(), headers)


def stored(resident_id):
    return answer(200, msgpack.packb({"id": resident_id, "dtype": "float32", "shape": [1, 1, 4, 4]}))


succeed = answer(200, msgpack.packb({"output": on_the_wire(POOLED)}))


def hang_up(handler):
    handler.close_connection = True


def cut_off(handler):
    answer(200, b"\x81", {"Content-Length": 100})(handler)
    hang_up(handler)


def stay_silent(handler):
    handler.rfile.read()
    handler.server.caller_left.set()
    hang_up(handler)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def follow_script(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self.headers)
        script = self.server.script
        (script.pop(0) if len(script) > 1 else script[0])(self)

    do_POST = do_GET = do_DELETE = follow_script  # noqa: N815

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    """Takes one step for each request, and repeats the last. It refuses connections until `start`."""

    request_queue_size = 64

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.caller_left = list(script), [], threading.Event()
        self.is_started = False

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        self.is_started = True

    def __exit__(self, *_):
        if self.is_started:
            self.shutdown()
        self.server_close()
