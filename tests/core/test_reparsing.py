"""What is kept from the kubelet's last replies saves work, and never changes the answer."""

import random

from agent.kubelet.podresources import Parsed
from testbed.fake_kubelet import device, listed_pod
from tests.core.support import reading_of


def test_a_reading_does_not_depend_on_the_one_before():
    rng, parsed = random.Random(1), Parsed()

    def devices():
        return [device(f"GPU-{n}", rng.randrange(2)) for n in rng.sample(range(3), rng.randrange(3))]

    for _ in range(200):
        offer = {"devices": devices()}
        listed = [listed_pod(rng.choice("abc"), {"devices": devices()}) for _ in range(rng.randrange(4))]
        assert reading_of(offer, listed, parsed) == reading_of(offer, listed)
        assert len(parsed.pods) <= len(listed)


def test_entries_that_only_changed_places_are_not_parsed_again():
    offered = [device("GPU-0", 0), device("GPU-1", 1)]
    listed = [listed_pod(f"pod-{n}", {"devices": [each]}) for n, each in enumerate(offered)]
    parsed = Parsed()
    first = reading_of({"devices": offered}, listed, parsed)
    second = reading_of({"devices": offered[::-1]}, listed[::-1], parsed)
    assert second.allocatable.devices is first.allocatable.devices
    assert [second.pods[key] is pod for key, pod in first.pods.items()] == [True, True]
