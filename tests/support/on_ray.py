"""Starts a cluster on loopback, runs the command on it, and kills a worker in the middle.

test_jobs.py runs this in a network namespace of its own, where Ray can reach nothing else.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

assert [name for _, name in socket.if_nameindex()] == ["lo"]
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
os.environ |= {"RAY_worker_niceness": "0"}  # Or the tests beside this one starve its workers.
start = ["start", "--head", "--node-ip-address=127.0.0.1", "--port=6379", "--num-cpus=2"]
quiet = ["--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000"]
subprocess.run([Path(sys.executable).with_name("ray"), *start, *quiet], check=True)


def translating_worker():
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_worker = (process / "cmdline").read_bytes().startswith(b"ray::")
            if is_worker and ".packed" in (process / "maps").read_text():
                return int(process.name)
        except OSError:
            continue
    return None


command = [sys.executable, "-m", "lenbeam", *sys.argv[1:], "--ray=127.0.0.1:6379", "--threads=1"]
with subprocess.Popen(command) as run:
    while run.poll() is None and (worker := translating_worker()) is None:
        time.sleep(0.02)
    if worker:
        os.kill(worker, signal.SIGKILL)
        print("killed a worker")
sys.exit(run.returncode)
