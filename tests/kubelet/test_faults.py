"""Faults that need a pod's surroundings: its mounted token, an address of its own, a real kubelet."""

import json

import pytest

from testbed.client import Client
from testbed.faults.in_the_cluster import is_revoked
from testbed.hardware import GPU_RESOURCE
from testbed.lab.agent import AGENT_RULES, NRT, LabAgent, published_free
from testbed.lab.namespaces import NODE_ADDRESS
from testbed.lab.pods import Container, pod

pytestmark = pytest.mark.kubelet


def until_right(lab, agent):
    agent.wait_for(lambda: published_free(lab.client.find(NRT)) == lab.truth(), "a right NRT")


def test_a_rotated_token_is_read_from_the_pods_mount(lab):
    with LabAgent(lab) as agent:
        agent.wait_for(lambda: (agent.probe("/readyz") or (0, ""))[1] == "publishing\n", "publishing")
        old = agent.account
        lab.client.delete(f"/api/v1/namespaces/{old.namespace}/serviceaccounts/{old.name}")
        new = lab.api.service_account(old.name, AGENT_RULES, old.namespace)
        for mounted in lab.workdir.glob("secrets-*/token"):
            mounted.write_text(new.token)
        agent.wait_for(lambda: is_revoked(Client.from_kubeconfig(old.kubeconfig)), "the old token to end")

        lab.run_pod(pod("trainer", Container(cpu=2, gpus=2)))

        until_right(lab, agent)
        assert not agent.lines("401")
        assert old.token not in agent.log
        assert new.token not in agent.log


def test_only_loopback_may_read_which_pods_hold_what(lab):
    with LabAgent(lab, {"listen-address": f"127.0.0.1,{NODE_ADDRESS}"}) as agent:
        trainer = pod("trainer", Container(gpus=1), init=[Container(gpus=3)], guaranteed=False)
        lab.wait_for_phase(lab.run_pod(trainer), "Running")
        agent.wait_for(
            lambda: agent.metric("topology_agent_zone_inferred", resource=GPU_RESOURCE) == 2, "2 hidden GPUs"
        )

        assert [hold["pod"] for hold in json.loads(agent.probe("/debug/holds")[1])] == ["default/trainer"]
        assert agent.status("/debug/holds", NODE_ADDRESS) == 404
        status, metrics = agent.probe("/metrics", NODE_ADDRESS)
        assert status == 200
        assert "trainer" not in metrics
