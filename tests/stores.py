"""An S3 and a GCS on loopback, which answer a share of their requests with 503."""

import logging
import random
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import boto3
from gcp_storage_emulator.server import RequestHandler, create_server
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from tests.nodes import AWS, free_port


class Faults:
    """The next `outage` requests fail, and after them a `share` of all."""

    def __init__(self):
        self.share, self.outage, self.count, self._random = 0.0, 0, 0, random.Random(0)

    def strike(self):
        strikes = self.outage > 0 or self._random.random() < self.share
        self.outage, self.count = max(self.outage - 1, 0), self.count + strikes
        return strikes


@contextmanager
def s3():
    faults, moto = Faults(), DomainDispatcherApplication(create_backend_app)

    def application(request, respond):
        if not faults.strike():
            return moto(request, respond)
        respond("503 Service Unavailable", [("Content-Type", "application/xml")])
        return [b"<Error><Code>SlowDown</Code></Error>"]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", port := free_port(), application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with patch.dict("os.environ", AWS):
            client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
            client.create_bucket(Bucket=(bucket := f"runs-{port}"))
            query = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
            yield SimpleNamespace(uri=f"s3://{bucket}/study?{query}", faults=faults)
    finally:
        server.shutdown()


@contextmanager
def gcs():
    faults, parse = Faults(), RequestHandler.parse_request

    def parse_or_fail(handler):
        if parse(handler) and not faults.strike():
            return True
        handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        handler.send_error(503)
        return False

    server = create_server("127.0.0.1", port := free_port(), in_memory=True, default_bucket="runs")
    server.start()
    try:
        with patch.object(RequestHandler, "parse_request", parse_or_fail):
            query = f"endpoint_override=127.0.0.1:{port}&scheme=http"
            yield SimpleNamespace(uri=f"gs://anonymous@runs/study?{query}", faults=faults)
    finally:
        server.stop()
