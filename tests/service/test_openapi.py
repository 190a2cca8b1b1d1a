"""Schemathesis against the live document. The server has no worker, and can neither look up a name nor connect."""

import os
import subprocess
import sys

import pytest
from run_kit import picture
from service_kit import Server, loopback_site

from photomill.recipes.load import load_recipe
from photomill.worker.task import prepare

# The one look-up that it allows is that of the address to listen on, which asks no resolver.
SEAL = """
import sys
def refuse(event, arguments):
    looks_up = event == "socket.getaddrinfo" and arguments[:2] != ("127.0.0.1", 0)
    if looks_up or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        raise OSError("this server is sealed")
sys.addaudithook(refuse)
"""
# Generated keys repeat, and a command under a used key is refused before it runs.
HOOKS = """
import itertools, schemathesis
numbers = itertools.count()
@schemathesis.hook
def before_call(context, case, kwargs):
    key = (case.headers or {}).get("idempotency-key")
    if key and case.meta and case.meta.generation.mode.is_positive and len(key) < 200:
        case.headers["idempotency-key"] = f"{key}{next(numbers)}"
"""
CONFIG = """
# Every check is on unless it is switched off below.
seed = 1
hooks = "hooks.py"
headers = {{ Authorization = "Bearer {key}" }}
max-redirects = 0
request-timeout = 120
suppress-health-check = ["all"]
# With many more examples, schemathesis may hand a file that it generated to its own JSON validator, and stop with
# "Unsupported type: 'Binary'" before it sends the request.
generation = {{ max-examples = 5, database = "none" }}

[[operations]]
include-path-regex = "^/v1/batches/"
exclude-method = "DELETE"
parameters = {{ "path.id" = "{batch}", "path.position" = 1 }}

[[operations]]
include-name = "DELETE /v1/batches/{{id}}"
parameters = {{ "path.id" = "{spare}" }}

[[operations]]
include-path-regex = "^/v1/photos/"
parameters = {{ "path.id" = "{photo}" }}

# remove.bg answers a missing key with 403, and this check insists on 401.
[[operations]]
include-path-regex = "^/v1[.]0/"
checks.missing_required_header.enabled = false

# No schema can say that a recipe exists, that a picture has a subject or that an idempotency key is unused.
[[operations]]
include-method = ["POST", "PUT", "DELETE"]
checks.positive_data_acceptance.enabled = false

# Nor that a URL can be fetched, or that a template's fields are known.
[[operations]]
include-path = ["/api/remove", "/v1/batches/{{id}}/archive.zip"]
checks.positive_data_acceptance.enabled = false
"""


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    prepare(load_recipe("cutout"))
    folder = tmp_path_factory.mktemp("sealed")
    (folder / "sitecustomize.py").write_text(SEAL)
    server = Server(folder, workers=0, allowed_networks="127.0.0.0/8")
    server.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with server:
        with loopback_site(lambda _: (200, {}, picture())) as (site, requests):
            answer = server.caller().get("/api/remove", params={"url": site})
        assert (answer.json()["code"], requests) == ("fetch_failed", []), "generated URLs would be contacted"
        yield server


def test_every_operation_keeps_to_the_document(sealed, tmp_path):
    caller = sealed.caller(workspace="default")
    batch = caller.create(["a.jpg", "b.jpg"])
    photo = caller.upload(batch, 0, picture())
    known = {"batch": batch["id"], "photo": photo["id"], "spare": caller.create()["id"]}
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(key=caller.key, **known))
    (tmp_path / "hooks.py").write_text(HOOKS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{sealed.url}/openapi.json"]
    done = subprocess.run([*command, "--no-color"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    operations = sum(map(len, caller.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operations}\n" in done.stdout
    assert "Traceback" not in sealed.log
