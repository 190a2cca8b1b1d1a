import hashlib
import json
import shutil

import numpy as np
import pytest
from moderation_kit import CALM, RED, classifier, plain, red_policy, redness
from pydantic import ValidationError

from photomill.domain.errors import Outage, UsageError
from photomill.domain.verdicts import CannotAnswer
from photomill.inference.preprocessing import Preprocessing
from photomill.moderation.checks import Checks
from photomill.moderation.classifier import inputs
from photomill.moderation.examine import examine
from photomill.moderation.policy import Classifier, Policy
from photomill.moderation.preparation import prepare
from photomill.moderation.provision import provide_checks

COMMIT = "a" * 40
RAW = {"do_rescale": False, "do_normalize": False, "resample": 0}
CROPPED = {"do_center_crop": True, "crop_size": 80}


def prepared(folder, *labels):
    """What `provide_checks` does in its child, without the cost of starting one."""
    table = Classifier(model=str(folder), thresholds={label: {"review": 0.5, "reject": 0.9} for label in labels})
    return Checks(tuple(prepare(None, table)), max_views=500, version="")


@pytest.mark.parametrize(
    ("logits", "options", "scores"),
    [
        ([1, 3], {}, [0.119, 0.881]),
        ([1, 3], {"problem_type": "multi_label_classification"}, [0.731, 0.953]),
        ([-1], {}, [0.269]),
        ([1, 3], {"last": "Softmax"}, [0.119, 0.881]),
        ([1, 3], {"last": "Sigmoid"}, [0.731, 0.953]),
    ],
)
def test_scores_are_made_as_the_config_says_and_only_once(tmp_path, logits, options, scores):
    labels = ["a", "b"][: len(logits)]
    checks = prepared(classifier(tmp_path, [[0, 0, 0]] * len(logits), logits, labels, **options), *labels)
    found = examine([plain(CALM)], checks, 1).scores
    assert [found[f"classifier.{label}"] for label in labels] == pytest.approx(scores, abs=0.01)


def test_labels_go_by_their_number_and_a_repeated_one_by_its_highest_score(tmp_path):
    folder = classifier(tmp_path, [[0, 0, 0]] * 3, [9, 0, 0], [], id2label={"2": "a", "1": "b", "0": "a"})
    scores = examine([plain(CALM)], prepared(folder, "a", "b"), 1).scores
    assert scores == pytest.approx({"classifier.a": 1, "classifier.b": 0}, abs=0.01)


@pytest.mark.parametrize(
    ("config", "values"),
    [
        ({"do_normalize": False}, [1, 0.2, 0]),
        ({"do_normalize": False, "do_rescale": False}, [255, 51, 0]),
        ({"image_mean": 0.5, "image_std": [0.5, 0.1, 0.25]}, [1, -3, -2]),
        ({"do_flip_channel_order": True}, [0, 0.2, 1]),
        ({"do_normalize": False, "rescale_factor": 1 / 127.5, "rescale_offset": True}, [1, -0.6, -1]),
        ({"image_mean": 0, "image_std": 0.5, "include_top": True}, [4, 0.8, 0]),
    ],
)
def test_values_are_scaled_as_the_config_says(config, values):
    (seen,) = inputs(Preprocessing(size={"height": 4, "width": 6}, **config), plain((255, 51, 0)))
    assert seen.shape == (1, 3, 4, 6)
    assert seen[0, :, 0, 0] == pytest.approx(values, abs=1e-5)


@pytest.mark.parametrize(
    ("config", "columns"),
    [
        ({"size": 50}, (0, 200)),
        ({"size": {"shortest_edge": 50}, "do_center_crop": True, "crop_size": 50}, (50, 150)),
        ({"size": {"height": 100, "width": 100}, "do_center_crop": True, "crop_size": 80}, (20, 180)),
        ({"size": {"shortest_edge": 80}, "crop_pct": 0.8}, (60, 140)),
        ({"size": {"shortest_edge": 384}, "crop_pct": 0.8}, (0, 200)),
        ({"feature_extractor_type": "DeiTFeatureExtractor", "size": 100, **CROPPED}, (20, 180)),
        ({"feature_extractor_type": "CLIPFeatureExtractor", "size": 100, **CROPPED}, (60, 140)),
        ({"image_processor_type": "LevitImageProcessor", "size": 80, **CROPPED}, (56, 144)),
    ],
)
def test_the_first_input_is_the_crop_that_transformers_takes(config, columns):
    ramp = np.broadcast_to(np.arange(200, dtype=np.uint8)[:, None], (100, 200, 3))
    first = next(inputs(Preprocessing(**config, **RAW), ramp))
    assert (first.min(), first.max()) == pytest.approx(columns, abs=2)


@pytest.mark.parametrize("config", [{"size": 32}, {"size": 32, "do_center_crop": True, **RAW}, RAW])
def test_a_config_that_leaves_too_much_out_is_not_guessed_at(config):
    with pytest.raises(ValidationError):
        Preprocessing(**config)


@pytest.mark.parametrize("size", [(120, 120), (180, 100), (100, 340)])
def test_a_centre_crop_leaves_no_part_unchecked(tmp_path, size):
    cropping = {"size": {"shortest_edge": 40}, "do_center_crop": True, "crop_size": 32, "do_normalize": False}
    checks = prepared(redness(tmp_path, preprocessing=cropping, pool="Max"), "red")
    assert examine([plain(CALM, *size)], checks, 1).decision == "approved"
    for top in np.linspace(0, size[1] - 10, 5, dtype=int):
        for left in np.linspace(0, size[0] - 10, 5, dtype=int):
            picture = plain(CALM, *size)
            picture[top : top + 10, left : left + 10] = RED
            assert examine([picture], checks, 1).decision == "rejected", (left, top)


def test_a_score_that_is_not_a_number_approves_nothing(tmp_path):
    """The logarithm of 1 - 2 × red has no value for a red picture."""
    checks = prepared(classifier(tmp_path, [[0, 0, 0], [-2, 0, 0]], [100, 1], ["a", "b"], last="Log"), "b")
    assert examine([plain(CALM)], checks, 1).decision == "approved"
    with pytest.raises(CannotAnswer, match="not a number"):
        examine([plain(RED)], checks, 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "has no config.json"),
        ("config.json", "{}", "id2label"),
        ("config.json", '{"id2label": {"0": "calm", "1": "blue"}}', "'red'.* labels are calm, blue"),
        ("config.json", '{"id2label": {"0": "red"}}', "gives 2 scores.* 1 labels"),
        ("config.json", '{"id2label": {"1": "calm", "2": "red"}}', "count from 0"),
        ("preprocessor_config.json", "size = 3", "JSON"),
        ("onnx/model.onnx", None, "or one .onnx"),
        ("onnx/model.onnx", "not a model", "cannot use the model"),
    ],
)
def test_a_broken_folder_is_a_mistake_at_start_up(tmp_path, name, content, message):
    path = redness(tmp_path) / name
    path.unlink()
    if content:
        path.write_text(content)
    with pytest.raises(UsageError, match=message):
        prepared(tmp_path, "red")


def test_the_identity_follows_the_content_and_not_the_place(tmp_path):
    folders = [
        redness(tmp_path / "first"),
        shutil.copytree(tmp_path / "first", tmp_path / "copy"),
        classifier(tmp_path / "weights", [[0, 0, 0], [11, -6, -6]], [0, -6], ["calm", "red"]),
        redness(tmp_path / "preprocessing", preprocessing={"size": 32, "image_mean": 0.5, "image_std": 0.5}),
        redness(tmp_path / "config", problem_type="multi_label_classification"),
    ]
    identities = [prepared(folder, "red").each[0].identity for folder in folders]
    assert identities[0] == identities[1]
    assert len(set(identities)) == 4


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    folder = redness(tmp_path / "published")

    def answer(request):
        repository, _, rest = request.path.partition("/resolve/")
        if repository != "/tests/redness":
            return request.reply(b"", 404, x_error_code="RepoNotFound")
        content = (folder / rest.partition("/")[2]).read_bytes()
        return request.reply(content, x_repo_commit=COMMIT, etag=json.dumps(hashlib.sha256(content).hexdigest()))

    server.answer = answer
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return server


def from_hub(name, tmp_path):
    thresholds = red_policy(tmp_path / "local").classifier.thresholds
    return provide_checks(Policy(classifier={"model": name, "thresholds": thresholds}))


def test_a_hub_model_is_downloaded_from_one_commit_and_kept(hub, red, tmp_path):
    checks = from_hub("tests/redness@v2", tmp_path)
    assert [examine([plain(colour)], checks, 1).decision for colour in (CALM, RED)] == ["approved", "rejected"]
    assert checks.version == red.version
    assert {request.path.split("/")[4] for request in hub.requests} == {"v2", COMMIT}
    hub.requests.clear()
    assert from_hub(f"tests/redness@{COMMIT}", tmp_path).version == red.version
    assert not hub.requests


def test_an_unknown_hub_model_is_a_mistake_and_a_failing_hub_an_outage(hub, tmp_path):
    with pytest.raises(UsageError, match="tests/absent"):
        from_hub("tests/absent", tmp_path)
    hub.answer = lambda request: request.reply(b"", 200)
    with pytest.raises(Outage, match="Cannot download"):
        from_hub("tests/redness", tmp_path)
