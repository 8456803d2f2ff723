"""The two processes that hold a lab's namespaces open, and clean up when its owner goes, however it goes.

`keeper CGROUP WORKDIR SCRIPT` stays outside, and at the end removes the cgroups and the folder. Its
grandchild, `keeper` with no arguments, is the lab's process 1: when its standard input closes it exits,
and the kernel ends the rest.
"""

import shutil
import signal
import subprocess
import sys

from testbed.lab import cgroups

UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]
UNSHARE += ["--fork", "--kill-child", "--mount-proc"]


def keep(name: str, workdir: str, setup_script: str) -> int:
    try:
        cgroups.create(name)
        become_init = [sys.executable, "-m", "testbed.lab.keeper"]
        setup = ["sh", "-ec", f'{setup_script}\nexec "$@"', "sh", *become_init]
        unshare = subprocess.Popen([*cgroups.join_prefix(name), *UNSHARE, *setup])
        signal.signal(signal.SIGTERM, lambda *_: unshare.kill())
        return unshare.wait()
    finally:
        cgroups.remove(name)
        shutil.rmtree(workdir, ignore_errors=True)


def be_init() -> int:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps orphans
    print("ready", flush=True)
    sys.stdin.read()
    return 0


if __name__ == "__main__":
    sys.exit(keep(*sys.argv[1:]) if sys.argv[1:] else be_init())
