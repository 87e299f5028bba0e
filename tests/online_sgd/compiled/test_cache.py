import os
import subprocess
import sys

PROGRAM = """
from online_sgd.features.scaling import Scaler
print(Scaler().frames(2)[1].tolist())
"""


def starts(**environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=inherited | environment, capture_output=True, text=True
    )
    return (done.stdout, done.stderr) == ("[1.0, 1.0]\n", "")


def test_a_damaged_cache_is_replaced(tmp_path):
    assert starts(NUMBA_CACHE_DIR=str(tmp_path))
    [code] = tmp_path.rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:100])
    assert starts(NUMBA_CACHE_DIR=str(tmp_path))
    assert not code.exists()


def test_it_starts_with_nowhere_to_write():
    assert starts(HOME=os.devnull, XDG_CACHE_HOME=os.devnull)
