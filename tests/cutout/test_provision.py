import hashlib
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cutout_kit import RED, disc, iou, python, red_level_graph, write_model

from photomill.cutout.cutter import Cutter
from photomill.cutout.provision import identity_of, provide
from photomill.domain.errors import Outage, UsageError
from photomill.recipes.schema import Cutout

SIZE = {"height": 64, "width": 64}
BIREFNET = (
    red_level_graph((RED[0] / 255 - 0.485) / 0.229, 1.2),
    {"size": SIZE, "rescale_factor": 1 / 255, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]},
)
ISNET = (
    red_level_graph((RED[0] - 128) / 256, 0.25, sigmoid=True),
    {"size": SIZE, "do_rescale": False, "image_mean": [128] * 3, "image_std": [256] * 3},
)
ANY_SIZE = (red_level_graph(RED[0] / 255, 0.25, side="side"), {"size": 96, "do_normalize": False})
COMMIT = "5" * 40


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PHOTOMILL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def hub(tmp_path, monkeypatch, cache):
    """Serves one model, owner/red, as the hub does."""
    write_model(tmp_path / "served", *ISNET)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests.append(self.path)
            found = self.path.startswith("/owner/red/resolve/")
            content = (tmp_path / "served" / self.path.split("/", 5)[5]).read_bytes() if found else b""
            self.send_response(server.status or (200 if found else 404))
            if not found and not server.status:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status = [], None
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def finds_the_disc(provision):
    rgb, truth = disc(300, 200)
    matte = Cutter(pickle.loads(pickle.dumps(provision)), threads=1).matte(rgb)
    return iou(matte.alpha, truth) > 0.9 and not matte.doubtful


@pytest.mark.parametrize("model", [BIREFNET, ISNET, ANY_SIZE], ids=["birefnet", "isnet", "any size"])
def test_a_model_is_fed_and_read_as_its_export_expects(cache, tmp_path, model):
    assert finds_the_disc(provide(Cutout(model=write_model(tmp_path / "model", *model, name="red.onnx"))))


def test_a_changed_model_gets_a_new_identity_and_a_moved_one_does_not(cache, tmp_path):
    first = provide(Cutout(model=write_model(tmp_path / "model", *ISNET)))
    assert identity_of(Cutout(model=write_model(tmp_path / "copy", *ISNET))) == first.identity
    changed = provide(Cutout(model=write_model(tmp_path / "model", *BIREFNET)))
    assert changed.identity != first.identity
    assert finds_the_disc(changed)


def test_two_preparations_at_once_agree(cache, tmp_path):
    spec = Cutout(model=write_model(tmp_path / "model", *ISNET))
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(provide, [spec, spec])
    assert first.identity == second.identity
    assert finds_the_disc(second)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("onnx/model.onnx", None, "must hold onnx/model.onnx"),
        ("onnx/model.onnx", "not a model", "Cannot use model"),
        ("preprocessor_config.json", None, "has no preprocessor_config.json"),
        ("preprocessor_config.json", "{}", "size Field required"),
        ("preprocessor_config.json", '{"size": 32}', r"takes \[1, 3, 64, 64\]"),
    ],
)
def test_a_broken_model_folder_is_wrong_usage(cache, tmp_path, name, content, complaint):
    model = write_model(tmp_path / "model", *ISNET)
    (tmp_path / "model" / name).unlink()
    if content:
        (tmp_path / "model" / name).write_text(content)
    with pytest.raises(UsageError, match=complaint):
        provide(Cutout(model=model))


def test_a_model_that_gives_no_mask_is_wrong_usage(cache, tmp_path):
    graph = "same (float[1, 3, 64, 64] image) => (float[1, 3, 64, 64] copy) { copy = Relu(image) }"
    with pytest.raises(UsageError, match="one mask was expected"):
        provide(Cutout(model=write_model(tmp_path / "model", graph, {"size": 64})))


def test_a_hub_model_is_downloaded_once_and_from_one_commit(hub):
    provision = provide(Cutout(model="owner/red@v2"))
    assert {path for path in hub.requests if "/resolve/" in path} == {
        "/owner/red/resolve/v2/preprocessor_config.json",
        f"/owner/red/resolve/{COMMIT}/onnx/model.onnx",
    }
    hub.requests.clear()
    assert provide(Cutout(model="owner/red@v2")) == provision
    assert finds_the_disc(provision)
    assert hub.requests == []


@pytest.mark.parametrize("model", ["owner/missing", "./no/such/folder"])
def test_a_model_that_does_not_exist_is_wrong_usage(hub, model):
    with pytest.raises(UsageError, match=model):
        provide(Cutout(model=model))


def test_a_failed_download_is_an_outage_that_passes(hub):
    hub.status = 403
    with pytest.raises(Outage, match=r"Cannot download .* of owner/red"):
        provide(Cutout(model="owner/red"))
    hub.status = None
    assert finds_the_disc(provide(Cutout(model="owner/red")))


def test_without_a_network_the_first_cutout_fails_at_once_and_a_downloaded_model_still_works(hub, cache, capfd):
    provision = provide(Cutout(model="owner/red"))
    shutil.rmtree(cache)
    hub.shutdown()
    hub.server_close()
    with pytest.raises(Outage, match=r"Cannot download .*refused.* check the network"):
        provide(Cutout())
    assert "Retrying" not in capfd.readouterr().err
    assert provide(Cutout(model="owner/red")).identity == provision.identity


def test_the_built_in_identity_is_known_without_a_download_and_differs_by_effort(hub, cache):
    assert len({identity_of(Cutout(effort=effort)) for effort in ("fast", "balanced", "best")}) == 3
    assert hub.requests == []
    assert not cache.exists()


def test_providing_a_prepared_model_imports_nothing_heavy():
    assert provide(Cutout()).identity == identity_of(Cutout())
    code = """
import sys
from photomill.cutout.provision import provide
from photomill.recipes.schema import Cutout
provide(Cutout())
print(sorted({"numpy", "cv2", "openvino", "onnx", "huggingface_hub"} & sys.modules.keys()))
"""
    assert python(code) == "[]"
