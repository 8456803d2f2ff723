"""Shared by the tests of doctor, report and the audit."""

import io
import json
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache

from agent.cli.commands import dispatch
from testbed.fleet import Model
from testbed.hardware import HostSpec

HOST = HostSpec(cores_per_node=8)


@cache
def model(**changes):
    return Model(replace(HOST, **changes))


def altered(kind, *positions, link=None, **changes):
    """What sysfs shows of the usual host, with some `gpus` or `nics` changed."""
    found = model().found
    devices = list(getattr(found, kind))
    for position in positions:
        device = devices[position]
        devices[position] = replace(device, link=replace(device.link, **(link or {})), **changes)
    return replace(found, **{kind: tuple(devices)})


def run(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        status = dispatch([str(argument) for argument in arguments])
    return status, output.getvalue()


def doctor(*arguments):
    """Its findings by severity and check, which must agree with the exit status."""
    status, output = run("doctor", "-o", "json", *arguments)
    findings = json.loads(output)["findings"]
    assert status == any(finding["severity"] == "fault" for finding in findings)
    assert all(finding["cause"] and finding["fix"] for finding in findings)
    return {f"{finding['severity']} {finding['check']}": finding for finding in findings}
