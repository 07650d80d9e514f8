import hashlib
import io
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from pcl_kit.datasets import sources
from pcl_kit.datasets.loading import load_shapes


@pytest.fixture
def archive(root, write, spike, tmp_path):
    arrays = {"data": [spike], "label": [[4]], "pid": [[12, 13, 14, 15]]}
    write(root / "hdf5_data/ply_data_test0.h5", arrays)
    shutil.make_archive(tmp_path / "release", "zip", root)
    return tmp_path / "release.zip"


@pytest.fixture
def server(archive, monkeypatch):
    """Serves the archive at /file on the loopback interface, and never answers /stall."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    requests, finished = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path == "/stall":
                finished.wait(10)
                return
            self.send_response(200 if self.path == "/file" else 404)
            self.end_headers()
            self.wfile.write(archive.read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{http.server_port}"
        yield SimpleNamespace(url=url, sha256=sha256, requests=requests)
        finished.set()
        http.shutdown()


def test_a_verified_download_is_converted_and_reused(server, script, tmp_path):
    options = ["--url", f"{server.url}/file", "--sha256", server.sha256]
    for name in ("first.npz", "second.npz"):
        result = script("shapenetpart", *options, "--out", tmp_path / name)
        assert "Wrote 1 shapes (test: 1)" in result.out and "Not verified" not in result.out
        assert load_shapes(tmp_path / name).parts[0].tolist() == [12, 13, 14, 15]
    assert server.requests == ["/file"]


def test_a_download_without_a_checksum_says_so(server, script, tmp_path):
    result = script("shapenetpart", "--url", f"{server.url}/file", "--out", tmp_path / "out.npz")
    assert "Not verified" in result.out and server.sha256 in result.out


@pytest.mark.parametrize(
    ("path", "cause"), [("file", "does not match"), ("gone", "404"), ("stall", "timed out")]
)
def test_a_failed_download_leaves_nothing(server, script, tmp_path, monkeypatch, path, cause):
    monkeypatch.setattr(sources, "TIMEOUT_SECONDS", 0.3 if path == "stall" else 30)
    result = script("modelnet", "--url", f"{server.url}/{path}", "--out", tmp_path / "out.npz")
    assert cause in result.error
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize("name", ["shapenet", "scanobjectnn", "partnet", "s3dis", "scannet"])
def test_gated_sets_say_where_to_apply(script, tmp_path, name):
    error = script(name, "--out", tmp_path / "out.npz").error
    assert "https://" in error and "--source" in error


def test_output_is_only_replaced_when_asked(archive, script, write, tmp_path):
    out = write(tmp_path / "out.npz", "earlier work")
    assert "--overwrite" in script("shapenetpart", "--source", archive, "--out", out).error
    assert out.read_text() == "earlier work"
    script("shapenetpart", "--source", archive, "--out", out, "--overwrite")
    assert len(load_shapes(out)) == 1


def test_unusable_sources_are_named(archive, root, script, write, tmp_path):
    shutil.copytree(root / "hdf5_data", root / "copy")
    (tmp_path / "empty").mkdir()
    causes = {
        write(tmp_path / "cut.zip", archive.read_bytes()[:200]): "cannot unpack",
        write(tmp_path / "page.html", "<html>"): "cannot unpack",
        tmp_path / "missing": "not found",
        tmp_path / "empty": "found nothing like",
        root: "choose one",
    }
    for source, cause in causes.items():
        error = script("shapenetpart", "--source", source, "--out", tmp_path / "out.npz").error
        assert cause in error and source.name in error


def test_archive_members_stay_inside_the_unpacked_folder(script, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr("../../escaped", "x")
    with tarfile.open(tmp_path / "b.tar", "w") as file:
        file.addfile(tarfile.TarInfo("../../escaped"), io.BytesIO())
    for name in ("a.zip", "b.tar"):
        assert script("partnet", "--source", tmp_path / name, "--out", tmp_path / "out.npz").error
    assert all(path.parents[1].name == "unpacked" for path in tmp_path.rglob("escaped"))


def test_a_tar_unpacks(archive, root, script, tmp_path, monkeypatch):
    (root / "hdf5_data" / "link").symlink_to(archive)
    source = shutil.make_archive(tmp_path / "release", "gztar", root)
    assert "Wrote 1" in script("shapenetpart", "--source", source, "--out", tmp_path / "a.npz").out
    assert not list((tmp_path / "cache").rglob("link"))


def test_modelnet10_is_verified(server, script, tmp_path):
    options = ["--ten", "--url", f"{server.url}/file", "--out", tmp_path / "out.npz"]
    assert "9d8679435fc07d1d" in script("modelnet", *options).error
