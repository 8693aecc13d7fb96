"""A server on a free port of loopback, in this process or in one of its own."""

import json
import re
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import uvicorn

from chainforest.models.serving.answers import Answerer, Options
from chainforest.models.serving.app import make_app
from chainforest.models.serving.running import listen


class Client:
    def __init__(self, port):
        self.port = port

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def send(self, method, path, body=None):
        with self.connect() as connection:
            connection.request(method, path, body)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def predict(self, rows, query="", expect=200):
        body = rows if isinstance(rows, bytes) else json.dumps(rows)
        status, text = self.send("POST", f"/predict?{query}", body)
        assert status == expect, text
        return json.loads(text)


@contextmanager
def serving(model, megabytes=10, **defaults):
    app = make_app(Answerer(model, Options(**defaults), {}), megabytes)
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
    with listen("127.0.0.1", 0) as listener:
        client = Client(listener.getsockname()[1])
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def server_process(command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            found = re.search(r"http://127\.0\.0\.1:(\d+)", line := process.stdout.readline())
            assert found, line or process.stderr.read()
            yield process, Client(int(found[1]))
        finally:
            process.kill()
