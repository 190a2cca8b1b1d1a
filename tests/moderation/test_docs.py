import re
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from moderation_kit import CALM, classifier, plain

from photomill.moderation.examine import examine
from photomill.moderation.policy import Policy
from photomill.moderation.provision import provide_checks

PAGE = (Path(__file__).parents[2] / "docs/checks.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text.split()[0])
def test_each_example_gives_a_verdict(example, server, tmp_path, monkeypatch):
    policy = Policy(**tomllib.loads(example.replace("https://screening.example.com", server.url))["moderation"])
    if policy.nudenet and find_spec("nudenet") is None:
        pytest.skip("needs the nudenet extra")
    server.answer = lambda request: request.reply(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1].encode())
    classifier(tmp_path / "models/screening", [[0, 0, 0]] * 2, [5, 0], ["safe", "unsafe"])
    monkeypatch.chdir(tmp_path)
    verdict = examine([plain(CALM)], provide_checks(policy), 1)
    assert verdict.decision == ("pending" if "[moderation]" in example else "approved")
