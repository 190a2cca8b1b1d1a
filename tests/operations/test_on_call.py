"""The operator's side of a real service, with the commands that the manual gives."""

import hashlib
import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
import standardwebhooks
from backends import INITDB
from operations_kit import promtool, samples
from processes import started, until
from run_kit import PHOTOMILL
from service_kit import Server, coloured, loopback_site

from photomill.domain.health import Cause
from photomill.settings import Settings, load_settings

ROOT = Path(__file__).parents[2]
RUNBOOK, MANUAL = ((ROOT / "docs" / name).read_text() for name in ("runbook.md", "monitoring.md"))
FREEZES_IN_A_WRITE = """
import os, signal, sys
from ledger_kit import add_batch, open_ledger
from sqlalchemy import make_url

ledger = open_ledger(make_url(sys.argv[1]))
add_batch(ledger)
with ledger.writing():
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def shell(script, environment):
    folders = [str(Path(program).resolve().parent) for program in (PHOTOMILL, INITDB) if program]
    environment = environment | {"PATH": ":".join([*folders, environment["PATH"]])}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def blocks(page, language="sh", after=""):
    return re.findall(rf"```{language}\n(.*?)```", page[page.index(after) :], re.DOTALL)


def test_a_stall_from_its_page_to_its_note(new_backend, tmp_path):
    with (
        loopback_site(lambda _: (204, {}, b"")) as (url, pages),
        Server(tmp_path, workers=0, stall_age=0.2, stall_webhook_url=url, **new_backend()) as server,
    ):
        server.spawn("serve", "--port", 0, "--workers", 0, log="second")
        operator, monitor = server.caller("admin", "default"), server.caller("monitor")
        tenant, stranger = server.caller(), server.caller()
        assert not operator.json("GET", "/v1/health")["stalled"]
        batch = tenant.create(moderation="waived")
        tenant.upload(batch, 0, coloured("blue"))
        until(lambda: pages and "Serving" in (tmp_path / "second").read_text())

        secret = operator.json("GET", "/v1/secrets/webhooks")["items"][0]["secret"]
        page = standardwebhooks.Webhook(secret).verify(pages[0].body, dict(pages[0].headers))
        message = page["data"]["message"]
        assert message.startswith("batch stalled: 0 completions in 10m; 1 photos, 0 complete, 0 leased, 1 waiting")
        assert server.command("status", "--check", status=1).strip() == message
        assert {each.json("GET", "/v1/health")["message"] for each in (operator, monitor, tenant)} == {message}
        assert stranger.json("GET", "/v1/health")["message"] == "not stalled: idle"
        assert samples(monitor.get("/metrics").text)["stall_cause no_live_worker"] == 1
        for path in ("/metrics", "/v1/stalls"):
            assert tenant.refusal("GET", path) == (403, "forbidden")
            assert httpx.get(server.url + path).status_code == 401
        for caller in (tenant, monitor):
            assert caller.refusal("PUT", "/v1/stalls/1/note", json={"note": "Mine."}) == (403, "forbidden")

        server.spawn("worker", "--cores", 1, log="worker")
        _, (photo,) = tenant.settle(batch)
        until(lambda: len(pages) > 1)
        assert tenant.refusal("POST", f"/v1/batches/{batch['id']}/cancel") == (409, "conflict")
        assert operator.json("PUT", "/v1/stalls/1/note", json={"note": "Started one."})["note"] == "Started one."
        printed = shell("photomill status --check\n" + "".join(blocks(MANUAL)), server.environment)
        for words in ("not stalled", "Started one.", "processing, of 1 claim", "photos and events agree", "Apache-2.0"):
            assert words in printed
        assert "maintenance" in monitor.json("GET", "/v1/stalls")["items"][0]["note"]
        assert [json.loads(each.body)["type"] for each in pages] == ["stall.began", "stall.ended"]
        assert "by " + socket.gethostname() in server.command("events", batch["id"])

        server.kill()
        server.start()
        found = samples(monitor.get("/metrics").text)
        assert (found["stalled"], found["completions_total"], found["conflicts_total"]) == (0, 1, 1)
        logged = [json.loads(line) for line in (tmp_path / "worker").read_text().splitlines()]
        ids = {"batch": batch["id"], "photo": photo["id"], "operation": photo["operation_id"]}
        assert any(ids.items() <= entry.items() for entry in logged)


def test_a_mistyped_home_is_never_found_healthy_in_silence(tmp_path):
    for _ in range(2):
        done = subprocess.run([PHOTOMILL, "status", "--check", "--home", tmp_path], capture_output=True, text=True)
        assert f"No service has run in {tmp_path}" in done.stderr


def test_a_process_that_is_frozen_inside_a_write_is_named_in_the_page(tmp_path):
    with (
        loopback_site(lambda _: (204, {}, b"")) as (url, pages),
        Server(tmp_path, workers=0, stall_age=1, lease_seconds=1, stall_webhook_url=url) as server,
    ):
        operator = server.caller("admin", "default")
        program = [sys.executable, "-c", FREEZES_IN_A_WRITE, server.home.ledger.engine.url]
        with started(program, cwd=ROOT / "tests") as frozen:
            until(lambda: pages, seconds=25)
            secret = operator.json("GET", "/v1/secrets/webhooks")["items"][0]["secret"]
            began = standardwebhooks.Webhook(secret).verify(pages[0].body, dict(pages[0].headers))
            culprit = f"{f'process {frozen.pid}' if sys.platform == 'linux' else 'a process'} keeps the ledger locked"
            assert began["type"] == "stall.began" and culprit in began["data"]["message"]
            assert server.command("status", "--check", status=1).strip() == began["data"]["message"]
            with ExitStack() as waiting:
                for _ in range(50):
                    writer = waiting.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
                    writer.request("POST", "/v1/secrets/urls", headers=operator.headers)
                assert operator.json("GET", "/v1/health", timeout=10)["message"] == began["data"]["message"]
                assert [operator.get(path, timeout=10).status_code for path in ("/metrics", "/readyz")] == [200, 200]
            assert culprit in server.command("doctor", status=1)
        operator.client.cancel(began["batch_id"])
        until(lambda: len(pages) > 1)
        ended = json.loads(pages[1].body)
        assert (ended["type"], ended.keys()) == ("stall.ended", began.keys())
        assert [ended["data"]] == operator.json("GET", "/v1/stalls")["items"]
        assert all(ended["data"][name] == began["data"][name] for name in ("id", "message", "began_at"))


def test_the_runbooks_backup_of_a_live_service_restores_it(new_backend, tmp_path):
    def follow(verb, folder, chosen):
        variables = {f"PHOTOMILL_{name.upper()}": value for name, value in chosen.items()}
        variables |= {"BACKUP": str(tmp_path / "backup"), "PHOTOMILL_HOME": str(folder / "home")}
        if chosen:
            remote = {"TYPE": "s3", "PROVIDER": "Other", "ENDPOINT": old.environment["AWS_ENDPOINT_URL"]}
            remote |= {name: old.environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")}
            variables |= {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()}
            # Debian's rclone fails to start when this is set.
            variables["AWS_CA_BUNDLE"] = ""
        parts = ("PostgreSQL", "a bucket") if chosen else ("SQLite", "a folder")
        script = "".join(blocks(RUNBOOK, after=f"{verb} {part}")[0] for part in parts)
        return shell(script + "photomill doctor --deep" * (verb == "Restore"), old.environment | variables)

    first, second = new_backend(), new_backend()
    if first and not shutil.which("rclone"):
        pytest.skip("needs rclone")
    with Server(tmp_path / "old", **first) as old:
        caller = old.caller()
        _, (photo,) = caller.finish(coloured("blue"))
        link = photo["outputs"][0]["url"].removeprefix(old.url)
        pixels, unfinished = caller.get(link).content, caller.create(moderation="waived")
        follow("Back up", tmp_path / "old", first)
    assert "storage has all that the ledger points at" in follow("Restore", tmp_path / "new", second)
    with Server(tmp_path / "new", **second) as new, type(caller)(new, caller.key, caller.workspace) as again:
        assert hashlib.sha256(pixels).hexdigest() == photo["outputs"][0]["sha256"]
        assert again.get(link).content == pixels
        again.upload(unfinished, 0, coloured("green"))
        assert again.settle(unfinished)[0]["state"] == "succeeded"


def test_only_a_stall_pages_and_every_alert_and_cause_has_its_section():
    rules = (ROOT / "deploy/alerts.yml").read_text()
    alerts = re.findall(r"alert: (\w+).*?severity: (\w+).*?runbook: (\S+)", rules, re.DOTALL)
    assert [name for name, severity, _ in alerts if severity != "ticket"] == ["PhotomillStalled"]
    sections = {f"docs/runbook.md#{title.lower().replace(' ', '-')}" for title in re.findall(r"\n#+ (.*)", RUNBOOK)}
    assert {link for *_, link in alerts} | {cause.runbook for cause in Cause} <= sections


def test_the_manuals_settings_load_and_have_the_defaults_that_it_gives(tmp_path):
    (tmp_path / "settings.toml").write_text(blocks(MANUAL, "toml")[0])
    assert load_settings(tmp_path / "settings.toml").stall_thresholds("interactive") == (30, 120)
    defaults = dict(re.findall(r"\| `(\w+)` \| (\d+) \|", MANUAL))
    assert defaults and defaults == {name: str(getattr(Settings(), name)) for name in defaults}


def test_prometheus_accepts_the_manuals_configuration(tmp_path):
    (tmp_path / "prometheus.yml").write_text(blocks(MANUAL, "yaml")[0])
    (tmp_path / "photomill.key").write_text("a key")
    (tmp_path / "alerts.yml").symlink_to(ROOT / "deploy/alerts.yml")
    assert "rules found" in promtool("check", "config", tmp_path / "prometheus.yml")
