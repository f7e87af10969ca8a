import gzip
import hashlib
import http.server
import threading

import numpy as np
import pytest

from runner.data import Idx
from runner.data.idx import FILES
from runner.settings import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(30, 3, 2), dtype=np.uint8)
LABELS = np.arange(30, dtype=np.uint8) % 3


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


PLAIN = dict(zip(FILES, map(idx, (IMAGES[:20], LABELS[:20], IMAGES[20:], LABELS[20:])), strict=True))
ZIPPED = {f"{name}.gz": gzip.compress(content) for name, content in PLAIN.items()}
CHECKSUMS = [f"md5:{hashlib.md5(content).hexdigest()}" for content in ZIPPED.values()]


@pytest.fixture
def requests():
    return []


@pytest.fixture
def source(tmp_path, requests, monkeypatch):
    """A function that makes an Idx on an empty folder and a loopback server."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(ZIPPED[self.path[1:]])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        yield lambda checksums=CHECKSUMS: Idx(name="tiny", url=url, checksums=checksums, dir=str(tmp_path))
        server.shutdown()


def test_files_are_downloaded_once(source, requests):
    source().read()
    raw = source().read()
    assert requests == [f"/{name}" for name in ZIPPED]
    np.testing.assert_array_equal(raw.x, IMAGES.reshape(30, 6))
    np.testing.assert_array_equal(raw.y, LABELS)
    assert (raw.test_rows, raw.encoding.image_shape) == (10, [3, 2])


def test_a_download_with_the_wrong_checksum_is_not_kept(source, tmp_path):
    with pytest.raises(InputError, match=r"(?s)does not match.*data\.dir"):
        source(CHECKSUMS[::-1]).read()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("files", [PLAIN, ZIPPED], ids=["plain", "gzipped"])
def test_files_in_the_folder_are_used_as_they_are(source, requests, tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    np.testing.assert_array_equal(source(CHECKSUMS[::-1]).read().x, IMAGES.reshape(30, 6))
    assert not requests


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (FILES[0], PLAIN[FILES[0]][:-1], "cut off"),
        (f"{FILES[0]}.gz", ZIPPED[f"{FILES[0]}.gz"][:-20], "cannot read"),
        (FILES[0], b"<html>Not found</html>", "not an IDX file"),
        (FILES[1], idx(LABELS[:19]), "do not match"),
    ],
    ids=["cut", "cut gzip", "html", "few labels"],
)
def test_damaged_files_are_refused(source, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        source().read()
