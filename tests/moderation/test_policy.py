import pickle
import subprocess
import sys

import pytest
from pydantic import ValidationError

from photomill.domain.errors import UsageError
from photomill.moderation.policy import Policy
from photomill.moderation.provision import provide_checks

SERVICE = {"url": "http://127.0.0.1:1/", "thresholds": {"a": {"review": 0.5}, "b": {"review": 0.1, "reject": 0.2}}}


def version(max_views=500, **changes):
    return provide_checks(Policy(service=SERVICE | changes, max_views=max_views)).version


def test_the_default_has_no_check():
    assert Policy(nudenet=False) == Policy()
    assert not provide_checks(Policy()).automatic
    assert Policy(nudenet=True) == Policy(nudenet={})
    assert Policy(nudenet=True).nudenet


@pytest.mark.parametrize(
    "table",
    [
        {"nudnet": True},
        {"nudenet": {"thresholds": {"a": {"review": 0.9, "reject": 0.5}}}},
        {"nudenet": {"thresholds": {"a": {"review": 30}}}},
        {"nudenet": {"thresholds": {"a": {"review": float("nan")}}}},
        {"nudenet": {"thresholds": {"a": {"reject": 0.5}}}},
        {"service": {"url": "screening.example.com"}},
        {"service": {"url": "https://user:password@screening.example.com"}},
        {"service": SERVICE | {"seconds": float("inf")}},
    ],
)
def test_a_mistake_in_the_table_is_refused(table):
    with pytest.raises(ValidationError):
        Policy.model_validate(table)


@pytest.mark.parametrize(
    "table", [{"classifier": {"model": "a"}}, {"nudenet": {"thresholds": {}}}, {"service": {"url": SERVICE["url"]}}]
)
def test_a_check_without_thresholds_is_refused(table):
    with pytest.raises(UsageError, match="no thresholds"):
        provide_checks(Policy.model_validate(table))


def test_the_version_follows_what_decides_and_nothing_else():
    reordered = dict(reversed(SERVICE["thresholds"].items()))
    assert version() == version(token="secret") == version(seconds=3) == version(thresholds=reordered)
    changed = [{}, {"url": "http://127.0.0.1:2/"}, {"version": "2"}, {"side": 512}, {"max_views": 3}]
    changed += [
        {"thresholds": {"a": each}} for each in ({"review": 0.5}, {"review": 0.4}, {"review": 0.5, "reject": 1})
    ]
    assert len({provide_checks(Policy()).version, *(version(**each) for each in changed)}) == len(changed) + 1


def test_a_policy_and_its_checks_cross_to_another_process(red):
    policy = Policy(service=SERVICE | {"token": "secret"})
    assert pickle.loads(pickle.dumps(policy)) == policy
    for checks in (red, provide_checks(policy)):
        assert {checks} == {pickle.loads(pickle.dumps(checks))}


def test_the_supervising_process_loads_nothing_heavy(red):
    table = {"classifier": {"model": red.each[0].source.path.removesuffix("/onnx/model.onnx")}}
    table["classifier"]["thresholds"] = {"red": {"review": 0.5}}
    code = f"""
import sys
from photomill.moderation import likeness, policy, provision
assert provision.provide_checks(policy.Policy(**{table})).automatic
assert likeness.alike("ff", "fe")
print(sorted({{"numpy", "onnx", "openvino", "huggingface_hub"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
