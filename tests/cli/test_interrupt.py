import subprocess
import sys

PROGRAM = """
import signal, time
from photomill.cli import commands, main

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

commands.app = lambda **_: Finalised() and time.sleep(10)
main()
"""


def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_command():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
