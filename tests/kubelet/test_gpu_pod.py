"""The agent, run as a pod would be beside a real kubelet, agrees with that kubelet's checkpoint files."""

import pytest

from testbed.hardware import GPU_RESOURCE
from testbed.lab import pods
from testbed.lab.agent import NRT, LabAgent, published_free
from testbed.lab.pods import RDMA_RESOURCE, Container, pod
from testbed.lab.spec import KubeletSpec
from testbed.nrt import attributes

pytestmark = pytest.mark.kubelet


def agreed_free(lab, agent):
    """What is free, once the NRT and the checkpoints agree on every resource of every zone."""
    truth = lab.truth()
    try:
        agent.wait_for(
            lambda: published_free(lab.client.find(NRT)) == truth, "the NRT to match the checkpoints"
        )
    except TimeoutError:
        assert published_free(lab.client.find(NRT)) == truth, agent.log
    return truth


def wait_for_policy(lab, agent, policy, scope):
    wanted = {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
    agent.wait_for(lambda: wanted.items() <= attributes(lab.client.find(NRT)).items(), f"{wanted} in the NRT")


@pytest.fixture
def agent(lab):
    if lab.client.find(NRT):
        lab.client.delete(NRT)
    with LabAgent(lab) as agent:
        yield agent


def test_the_nrt_matches_the_checkpoints_before_and_after_a_gpu_pod_is_deleted(lab, agent):
    wait_for_policy(lab, agent, "single-numa-node", "container")
    empty = agreed_free(lab, agent)
    assert [zone[GPU_RESOURCE] for zone in empty.values()] == [4, 4]

    wanted = Container(cpu=8, memory="16Gi", gpus=2, other={"hugepages-1Gi": "2Gi", RDMA_RESOURCE: 1})
    trainer = lab.run_pod(pod("trainer", wanted))
    assert (pods.rejection(trainer), trainer["status"]["qosClass"]) == (None, "Guaranteed")
    busy = agreed_free(lab, agent)
    assert [(zone["cpu"], zone[GPU_RESOURCE]) for zone in busy.values()] == [(102, 2), (112, 4)]

    lab.delete_pod(trainer)
    assert agreed_free(lab, agent) == empty

    agent.wait_for(lambda: agent.status("/readyz") == 200, "readiness")
    assert agent.stop() == 0
    assert agent.account.token not in agent.log


def test_the_policy_of_a_restarted_kubelet_is_published(lab, agent):
    wait_for_policy(lab, agent, "single-numa-node", "container")
    lab.restart_kubelet(KubeletSpec("restricted", "pod"))
    wait_for_policy(lab, agent, "restricted", "pod")
    agreed_free(lab, agent)
