"""Shared by the tests of GPU and NIC affinity."""

import io
import json
import re
import subprocess
from contextlib import redirect_stdout

from agent.cli.commands import dispatch
from agent.core.affinity.nccl import parse_nccl
from agent.hardware.machine import SysfsScanner
from agent.hardware.survey import Survey
from agent.hardware.sysfs import Sysfs
from testbed.hardware import HostSpec, make_sysfs

# GPUs 0 and 1 and NICs 0 and 1 are on node 0, each GPU on a switch with the NIC of its number.
SMALL = HostSpec(cores_per_node=2, gpus_per_node=2, nics_per_node=2)


def devices_in(tree, nccl=None, driver=()):
    """What the readers make of a tree, without asking any driver."""
    stated = parse_nccl(nccl.read_bytes()) if nccl else {}
    return Survey(*SysfsScanner(Sysfs(tree)).scan(), list(driver), stated).overview().devices


def empty_host(folder, node_ids=(0, 1), **changes):
    spec = HostSpec(node_ids, **{"cores_per_node": 2, **changes}, gpus_per_node=0, nics_per_node=0)
    return make_sysfs(folder, spec), spec


def put(tree, address, **files):
    """Overwrites files of a PCI function. In a name, `__` stands for a slash."""
    for name, content in files.items():
        path = tree / "bus/pci/devices" / address / name.replace("__", "/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text(f"{content}\n")
        path.with_suffix(".new").replace(path)  # a running agent never sees half a file


def unpack(archive, folder):
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder / "sys"


def cli(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        assert dispatch([str(argument) for argument in arguments]) == 0
    return output.getvalue()


def show_json(*arguments):
    return json.loads(cli("show", "-o", "json", *arguments))


def matrix_in(text):
    """The cells of our matrix or of nvidia-smi's, and the words that follow them in each row."""
    header, *lines = re.search(r"^ +GPU0 .*?(?=\n\n|\Z)", text, re.MULTILINE | re.DOTALL)[0].splitlines()
    columns = re.findall(r"(?:GPU|NIC)\d+", header)
    rows = {name: rest for name, *rest in map(str.split, lines)}
    cells = {(name, column): row[at] for name, row in rows.items() for at, column in enumerate(columns)}
    return cells, {name: row[len(columns) :] for name, row in rows.items()}
