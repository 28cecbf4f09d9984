"""The real embedding model, and its download from a hub on loopback."""

import hashlib
import json
import math
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from swarmscribe import Library, MissingExtraError, ModelError
from swarmscribe.semantic import LocalEmbedder

from ...model import downloaded_embedder
from ...support import python, skill_file, write

TASK = "The specs take forever to finish"


@pytest.fixture(scope="module")
def embedder():
    return downloaded_embedder()


@pytest.fixture
def canon(root):
    skill_file(
        root / "fp/canon", "slow-tests", "The test suite is slow", "Run the tests in parallel."
    )
    skill_file(root / "fp/canon", "logo", "Changing the logo", "Export it as SVG.")


def test_a_vector_has_length_one_and_does_not_depend_on_the_other_texts(embedder):
    texts = ["a dog", "", "\ud800\0", "数据库 " * 100_000]
    vectors = embedder(texts)
    assert [math.hypot(*vector) for vector in vectors] == pytest.approx([1] * 4, abs=1e-5)
    assert vectors[:1] == embedder(texts[:1])
    with pytest.raises(TypeError, match="list"):
        embedder("a dog")


def test_it_serves_forked_and_unpickled_copies(embedder):
    expected = embedder(["a dog"])
    assert pickle.loads(pickle.dumps(embedder))(["a dog"]) == expected
    with ProcessPoolExecutor(2) as pool:
        assert list(pool.map(embedder, [["a dog"]] * 2)) == [expected] * 2


def test_a_paraphrase_is_found(root, repo, canon, embedder):
    assert Library(root, repo=repo, fingerprint="fp").search(TASK) == []
    library = Library(root, repo=repo, fingerprint="fp", embedder=embedder)
    assert library.search(TASK)[0].name == "slow-tests"
    assert library.brief("Translate the footer into French").names == ()


def test_a_folder_without_a_sound_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not a folder with tokenizer"):
        LocalEmbedder(tmp_path / "none")
    for name in ("tokenizer.json", "model.onnx"):
        write(tmp_path / name, "{")
    with pytest.raises(ModelError, match="could not load"):
        LocalEmbedder(tmp_path)


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match=r"\[semantic\]"):
        LocalEmbedder(tmp_path)


@pytest.fixture
def hub(embedder, tmp_path, monkeypatch):
    """Serves the model as `owner/model` to child processes, and gives the paths they asked for."""
    folder, asked = embedder._folder, []
    files = {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            name = self.path.removeprefix("/owner/model/resolve/").partition("/")[2]
            data = files[name].read_bytes() if name in files else b""
            if self.path.startswith("/api/models/owner/model/tree/"):
                listing = [{"type": "file", "path": f, "size": 1, "oid": "0"} for f in files]
                data = json.dumps(listing).encode()
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", len(data))
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def test_the_constructor_downloads_once(hub):
    code = "import sys; from swarmscribe.semantic import LocalEmbedder; LocalEmbedder(sys.argv[1])"
    python(code, "owner/model", check=True)
    assert any(path.endswith("model_quantized.onnx") for path in hub)
    hub.clear()
    python(code, "owner/model", check=True)
    assert hub == []
    assert "could not download the model owner/other" in python(code, "owner/other").stderr


def test_with_the_setting_only_reindex_downloads(hub, root, repo, canon, tmp_path):
    settings = write(tmp_path / "settings.toml", 'embedder = "owner/model"')
    names = {"SETTINGS": settings, "HOME": root, "FINGERPRINT": "fp"}
    env = os.environ | {f"SWARMSCRIBE_{name}": str(value) for name, value in names.items()}

    def command(*words, prompt=""):
        event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": prompt})
        done = subprocess.run(
            [sys.executable, "-m", "swarmscribe", *words],
            cwd=repo,
            env=env,
            input=event,
            capture_output=True,
            text=True,
        )
        return done.stdout + done.stderr

    for said in (command("hook", prompt="The test suite is slow"), command("search", "slow test")):
        assert ("slow-tests" in said, said.count("swarmscribe reindex")) == (True, 1)
    assert "swarmscribe reindex" in command("doctor")
    assert hub == []
    assert "Indexed 2 entries" in command("reindex")
    hub.clear()
    assert "slow-tests" in command("hook", prompt="Speed up our sluggish unit testing")
    assert "closeness" in command("brief", "--explain", TASK)
    assert "LocalEmbedder('owner/model')" in command("doctor")
    assert hub == []
