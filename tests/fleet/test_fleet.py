import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa
from processes import started
from run_kit import PHOTOMILL


def test_ray_places_restarts_and_scales_workers_and_survives_the_loss_of_a_node(postgresql, tmp_path):
    # Ray listens on every interface and looks around its network, so the cluster gets one with loopback alone.
    apart = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if (
        not importlib.util.find_spec("ray")
        or not shutil.which("unshare")
        or subprocess.run([*apart, "true"]).returncode
    ):
        pytest.skip("needs the ray extra and a network namespace")
    # With this file, Ray does not ask which cloud it is in.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 3\n")
    script = [
        sys.executable,
        Path(__file__).with_name("ray_cluster.py"),
        tmp_path,
        postgresql.new_database().render_as_string(),
    ]
    with tempfile.TemporaryDirectory() as short, (tmp_path / "said").open("w") as said:
        variables = {"HOME": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1]), "RAY_TMPDIR": short}
        variables |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        variables |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "0"}
        with started([*apart, *script], env=os.environ | variables, stdout=said, stderr=said) as cluster:
            assert cluster.wait() == 0, (tmp_path / "said").read_text()[-6000:]


def test_postgresql_is_migrated_only_on_command_and_an_unknown_schema_is_refused(postgresql, tmp_path):
    url = postgresql.new_database()
    environment = os.environ | {"PHOTOMILL_HOME": str(tmp_path), "PHOTOMILL_DATABASE_URL": url.render_as_string()}

    def run(*arguments):
        done = subprocess.run([PHOTOMILL, *arguments], env=environment, capture_output=True, text=True)
        return done.returncode, done.stderr

    assert run("worker") == (2, "photomill: the database's schema is not up to date. Run `photomill migrate` first\n")
    assert run("migrate") == run("status") == (0, "")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert run("worker") == (2, "photomill: a newer photomill wrote this ledger. Upgrade photomill to open it\n")
