import csv
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from chainforest.data import catalogue, load_dataset

# Rows, training rows, features, labels or classes.
COUNTS = {
    "scene": (2407, 1211, 294, 6),
    "emotions": (593, 391, 72, 6),
    "yeast": (2417, 1500, 103, 14),
    "enron": (1702, 1123, 1001, 53),
    "medical": (978, 333, 1449, 45),
    "bibtex": (7395, 4880, 1836, 159),
    "yelp": (10806, None, 671, 5),
    "yelp-paper": (10806, 6724, 668, 8),
    "gesture-a1": (1747, None, 18, 5),
    "gesture-a2": (1264, None, 18, 5),
    "gesture-a3": (1834, None, 18, 5),
    "gesture-b1": (1073, None, 18, 5),
    "gesture-b3": (1424, None, 18, 5),
    "gesture-c1": (1111, None, 18, 5),
    "gesture-c3": (1448, None, 18, 5),
    "balance": (625, None, 4, 3),
    "bupa": (345, None, 6, 2),
    "magic": (19020, None, 10, 2),
    "german": (1000, None, 24, 2),
    "heart": (270, None, 13, 2),
    "mfeat-mor": (2000, None, 6, 10),
    "mfeat-zer": (2000, None, 47, 10),
    "pima": (768, None, 8, 2),
    "segment": (2310, None, 19, 7),
    "sonar": (208, None, 60, 2),
}
POSITIVES = {
    "scene": (1286, 1299),
    "emotions": (709, 399),
    "yeast": (6342, 3899),
    "enron": (3803, 1947),
    "medical": (418, 800),
}
CONTENT = b"x,kind\n1,a\n2,b\n"


@pytest.mark.parametrize("name", [name for name in catalogue.CATALOGUE if name != "voc2007"])
def test_published_counts(shared_data, name):
    assert catalogue.is_present(name, shared_data)
    data = load_dataset(name, data_dir=shared_data)
    assert (data.name, data.kind) == (name, catalogue.CATALOGUE[name].kind)
    assert (len(data.y), data.train_rows, data.X.shape[1], len(data.labels)) == COUNTS[name]
    if name in POSITIVES:
        assert (data.y[: data.train_rows].sum(), data.y[data.train_rows :].sum()) == POSITIVES[name]


def test_medicals_xml_wins_over_its_wrong_header(shared_data):
    assert (
        load_dataset(shared_data / "medical" / "medical-train.arff").labels[0] == "Class-0-593_70"
    )


def test_addresses_and_checksums_are_the_published_ones(shared_data):
    with (shared_data / "manifest.csv").open() as manifest:
        published = {(row["file"], row["url"], row["sha256"]) for row in csv.DictReader(manifest)}
    files = [file for entry in catalogue.CATALOGUE.values() for file in entry.files]
    listed = {(f.path, f.url, f.checksum) for f in files if f.algorithm == "sha256"}
    assert listed
    assert listed <= published


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(404 if self.path == "/absent" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"/short": CONTENT[:5], "/wrong": CONTENT.upper()}.get(self.path, CONTENT))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked = []
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        yield running
        running.shutdown()
        thread.join()


@pytest.fixture
def publish(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("CHAINFOREST_DATA", str(tmp_path))

    def add_entry(port, route):
        url = f"http://127.0.0.1:{port}/{route}"
        file = catalogue.RemoteFile("pets/pets.csv", url, hashlib.sha256(CONTENT).hexdigest())
        entry = catalogue.Entry("pets", "multi-class", "", "", file, target="kind")
        monkeypatch.setitem(catalogue.CATALOGUE, "pets", entry)
        return url

    return add_entry


@pytest.mark.parametrize("is_terminal", [False, True])
def test_downloads_once(server, publish, tmp_path, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    publish(server.server_port, "good")
    assert not catalogue.is_present("pets")
    assert load_dataset("pets").labels == load_dataset("pets").labels == ("a", "b")
    assert server.asked == ["/good"]
    assert catalogue.is_present("pets")
    assert not catalogue.is_present("pets", tmp_path / "elsewhere")
    assert ("100%" in capsys.readouterr().err) == is_terminal


@pytest.mark.parametrize(
    ("route", "cause"), [("short", "cut short"), ("wrong", "SHA-256"), ("absent", "404")]
)
def test_a_bad_download_leaves_nothing(server, publish, refusal, tmp_path, route, cause):
    publish(server.server_port, route)
    assert cause in refusal("pets")
    assert list((tmp_path / "pets").iterdir()) == []


def test_offline_says_which_file_to_put_where(publish, refusal, tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = publish(not_listening.getsockname()[1], "good")
        message = refusal("pets")
    assert url in message
    assert str(tmp_path / "pets" / "pets.csv") in message


def test_a_changed_file_is_reported_and_kept(server, publish, refusal, tmp_path):
    publish(server.server_port, "good")
    path = tmp_path / "pets" / "pets.csv"
    path.parent.mkdir()
    path.write_bytes(b"mine")
    assert "SHA-256 differs" in refusal("pets")
    assert (path.read_bytes(), server.asked) == (b"mine", [])
