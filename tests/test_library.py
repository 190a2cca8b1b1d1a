import subprocess
import sys

from run_kit import EXAMPLES

PROGRAM = """
import gc, sys, photomill
before = gc.get_threshold()
assert photomill.process(sys.argv[1], "web").outputs
assert (gc.get_threshold(), gc.get_freeze_count()) == (before, 0)
"""


def test_the_library_leaves_its_callers_collector_alone():
    subprocess.run([sys.executable, "-c", PROGRAM, EXAMPLES / "mug.jpg"], check=True)
