import shutil
import subprocess
from pathlib import Path

import pytest
from run_kit import PHOTOMILL

UNIT = Path(__file__).parents[2] / "deploy/photomill.service"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    (tmp_path / UNIT.name).write_text(UNIT.read_text().replace("/opt/photomill/bin/photomill", str(PHOTOMILL)))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / UNIT.name], capture_output=True, text=True)
    # A directive that it does not know is only a warning, which starts with the file's name.
    assert done.returncode == 0 and UNIT.name not in done.stderr, done.stderr
