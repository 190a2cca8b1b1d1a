"""A real PostgreSQL and a real S3 server, in scratch folders. The tests and the benchmarks share them."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import sqlalchemy as sa
from processes import started, until

PROGRAMS = os.pathsep.join(
    map(
        str,
        [
            *os.get_exec_path(),
            *Path("/usr/lib/postgresql").glob("*/bin"),
            Path(__file__).parents[1] / ".bench/servers/bin",
        ],
    )
)
INITDB, WEED = (shutil.which(name, path=PROGRAMS) for name in ("initdb", "weed"))


class Postgresql(ExitStack):
    """It listens on a socket in its folder, and on no port."""

    def __init__(self, durable=False):
        super().__init__()
        self.home = self.enter_context(tempfile.TemporaryDirectory())
        self.user = "nobody" if os.geteuid() == 0 else None
        self.options = f"-k {self.home} -c listen_addresses= -c fsync={'on' if durable else 'off'}"
        self.url = sa.URL.create("postgresql+psycopg", "test", database="postgres", query={"host": self.home})

    def __enter__(self):
        if self.user:
            shutil.chown(self.home, self.user)
        self._run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        self.callback(self.stop)
        return self

    def start(self):
        self._run("pg_ctl", "start", "-l", f"{self.home}/log", "-o", self.options)

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        name = f"t{uuid.uuid4().hex}"
        with sa.create_engine(self.url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        return self.url.set(database=name)

    def _run(self, program, *arguments):
        command = [Path(INITDB).with_name(program), "-D", f"{self.home}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.home, check=True, stdout=subprocess.DEVNULL)


class Seaweed(ExitStack):
    def __enter__(self):
        home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]}
        (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, _free_ports(len(names)), strict=True))
        command = [WEED, "server", f"-dir={home}", "-ip=127.0.0.1", "-s3", f"-s3.config={home}/s3.json"]
        command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none", "-volume.max=50"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0", *(f"-{n}={p}" for n, p in ports.items())]
        log = self.enter_context((home / "log").open("w"))
        self.process = self.enter_context(started(command, stdout=log, stderr=log, cwd=home))
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}

        def ready():
            with suppress(httpx.TransportError):
                # The first creates the bucket, and the second waits until there is a volume to write to.
                httpx.put(f"http://127.0.0.1:{ports['filer.port']}/buckets/photos/ready", content=b"1")
                assigned = httpx.get(
                    f"http://127.0.0.1:{ports['master.port']}/dir/assign?collection=photos", timeout=60
                )
                return time.sleep(0.1) or ("fid" in assigned.text and httpx.get(endpoint).status_code)

        until(ready)
        return self

    def new_prefix(self):
        return f"s3://photos/{uuid.uuid4().hex}"


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


if __name__ == "__main__":
    print(*(package for package, found in {"postgresql": INITDB, "seaweedfs": WEED}.items() if not found))
