"""Reconciles the API server's pods with the kubelet's List, so that nothing held is ever missed.

Neither source is enough. List lags a bound pod, forgets pods while the kubelet restarts, keeps finished
ones on older kubelets and never shows init containers. The API knows no ids and misses static pods.
"""

import math
from collections.abc import Iterator, Mapping, Set

from agent.core.allocation import NOTHING, ListedPod, PodKey, combine
from agent.core.ledger.account import Account, charge_all
from agent.core.ledger.annotation import Saved
from agent.core.ledger.estimator import Estimator
from agent.core.ledger.hold import add_holds
from agent.core.ledger.node import Node
from agent.core.pods import Pod, keep_resources
from agent.core.quantity import is_device
from agent.core.zones import Counts, Slot

_RELEASE_LAG = 0.25  # seconds from a pod's last status to the kubelet letting go of it, at most
_ADMISSION = 0.5  # seconds in which a partial entry is about to be completed, and not worth a write
_DEPARTED_KEPT = 16  # more than a replay would try
_LEAVING = math.inf  # as `unsure_until`: it is on its way out, and List has not yet said when


class Ledger:
    """Knows who is on the node; its estimator knows what each of them hides. Times are on a steady clock."""

    def __init__(self, saved: Saved | None = None) -> None:
        self.node: Node | None = None
        self.estimator = Estimator(saved or Saved())
        self._live: dict[PodKey, Account] = {}  # unfinished pods of the API, in the order of admission
        self._unowned: dict[PodKey, Account] = {}  # only in List: static, just deleted, or not yet seen
        self._finished: dict[PodKey, bool] = {}  # names to ignore in List -> whether the API still has them
        self._departed: list[tuple[PodKey, Account]] = []  # kept while a replay may need them

    def see_pod(self, key: PodKey, pod: Pod | None, now: float) -> None:
        """A pod was added or changed, or with None deleted."""
        account = self._live.get(key)
        if account and account.pod and pod and pod.uid == account.pod.uid:
            if not pod.finished:
                self.estimator.see_status(account, pod, self.node)
                return
            del self._live[key]
            # The kubelet takes back what a refused pod got before it looks at the next one.
            if account.listed or not pod.rejected:
                self._depart(key, account, now + _RELEASE_LAG)
        elif account:
            self._disown(key, deleted=True, now=now)
        if pod and pod.finished:
            self._finished[key] = True
            self._unowned.pop(key, None)
        else:
            if key in self._finished:
                self._finished[key] = False
            if pod:
                self._open(pod, now)

    def see_pods(self, pods: Mapping[PodKey, Pod], now: float) -> None:
        """All of the node's pods, after a gap in the watch."""
        for key in [*self._live, *self._finished]:
            if key not in pods:
                self.see_pod(key, None, now)
        for key, pod in pods.items():
            self.see_pod(key, pod, now)
        self._lose_track()

    def lose_pods(self, now: float) -> None:
        """The API's pods can no longer be read, so List alone decides."""
        for key in list(self._live):
            self._disown(key, deleted=False, now=now)
        self._finished.clear()

    def see_node(self, node: Node) -> None:
        if node == self.node:
            return
        previous, self.node = self.node, node
        rules_changed = not previous or previous.policy != node.policy
        self._lose_track()
        for account in self._live.values():
            assert account.pod
            containers = keep_resources(account.pod.containers, node.supply.aligned)
            changed, account.containers = containers != account.containers, containers
            if not account.listed:
                self.estimator.charge_pending(account, node)
            elif changed or (rules_changed and account.basis == "bounded"):
                self.estimator.settle(account, account.listed, node, ())

    def see_kubelet_start(self, started: float) -> None:
        """When the running kubelet started, in seconds since the epoch."""
        accounts = [account for _, account in self.accounts()]
        self.estimator.see_kubelet_start(started, accounts, self.node, self.counts() if self.node else {})
        self._lose_track()

    def admitted(self) -> set[str]:
        """Take this just before calling List, and pass it to `see_list`."""
        return {account.pod.uid for account in self._live.values() if account.pod and account.pod.admitted}

    def see_list(
        self, listing: Mapping[PodKey, ListedPod], admitted: Set[str], now: float, *, young: bool
    ) -> None:
        """Call `see_node` first. A `young` kubelet may not have found all of its pods yet."""
        assert self.node
        for key in self._unowned.keys() & self._live.keys():
            if self._live[key].pending:
                self.estimator.charge_pending(self._live[key], self.node)
        self._see_unowned(listing, now, young=young)
        changed = []
        for key, account in self._live.items():
            entry = listing.get(key)
            if account.listed:  # live in the API but missing from List: it has just finished
                account.unsure_until = 0 if entry or young else _LEAVING
            if not entry:
                account.shadowed = False
            elif entry != account.listed:
                changed.append((key, account, entry))
        complete = _complete(changed, admitted, young=young)
        any_admitted = any(account.awaited for account in complete)
        for key, account, entry in changed:
            if account in complete:
                self._take_name(key, account, now)
                self.estimator.settle(account, entry, self.node, self._others(key, account))
            elif not (account.shadowed or account.listed) and now - (account.arrived or 0) > _ADMISSION:
                self._unowned.pop(key, None)
                account.partial = entry.total
                self.estimator.charge_pending(account, self.node)
        self._forget_departed(listing, now)
        self._rule_out_listed(listing, {account for account in complete if account.arrived is not None})
        if not young:
            present = [each for _, each in self.accounts() if each.listed and each.unsure_until != _LEAVING]
            self.estimator.follow_spans(present, self.node, after_admission=any_admitted)

    @property
    def unsettled(self) -> bool:
        """List is about to change."""
        leaving = any(account.unsure_until == _LEAVING for account in self._unowned.values())
        return leaving or any(account.pending for account in self._live.values())

    @property
    def live_pods(self) -> int:
        return len(self._live)

    def accounts(self) -> Iterator[tuple[PodKey, Account]]:
        yield from self._live.items()
        yield from self._unowned.items()

    def counts(self) -> dict[Slot, Counts]:
        assert self.node
        accounts = [account for _, account in self.accounts()]
        hidden = add_holds([charge_all(accounts, self.node.supply), *self.estimator.leaked.values()])
        return self.node.counts(combine(account.shown for account in accounts), hidden, self.estimator.spans)

    def holds_to_save(self) -> Saved:
        return self.estimator.to_save(self._live.values())

    def _open(self, pod: Pod, now: float) -> None:
        earlier = self._unowned.get(pod.key)
        if earlier and earlier.pod and earlier.pod.uid == pod.uid:  # its mirror, or our watch, is back
            self._live[pod.key] = self._unowned.pop(pod.key)
            earlier.unsure_until, earlier.deleted = 0, math.inf
            self.estimator.see_status(earlier, pod, self.node)
            return
        account = Account(pod, arrived=None if pod.admitted else now)
        account.shadowed = pod.key in self._finished or bool(earlier and earlier.pod)
        if self.node:
            account.containers = keep_resources(pod.containers, self.node.supply.aligned)
            # List was ahead of the watch. Until the next one, what it showed is taken to be this pod's.
            counted = earlier.shown if earlier and not account.shadowed else None
            self.estimator.charge_pending(account, self.node, counted)
            if account.pending and not (pod.admitted or earlier):
                waiting = [other for other in self._live.values() if other.pending]
                self.estimator.predict(account, self.node, waiting, self._others(pod.key, account))
        self._live[pod.key] = account

    def _others(self, key: PodKey, account: Account) -> Iterator[Account]:
        """Those that held, or may have held, something when the kubelet admitted this pod."""
        arrived = account.arrived or 0
        # List may show this very pod under its name, from before the watch did.
        others = [each for name, each in self.accounts() if each.listed and (each.pod or name != key)]
        others += (other for _, other in self._departed if other.unsure_until > arrived)
        # A kubelet that is starting admits its first pods before it frees what deleted ones held.
        since = arrived if account.followed else 0
        return (other for other in others if other.holds_anything and other.deleted >= since)

    def _lose_track(self) -> None:
        for account in self._live.values():
            account.followed = False

    def _disown(self, key: PodKey, *, deleted: bool, now: float) -> None:
        account = self._live.pop(key)
        # Deleting a mirror pod does nothing to the static pod behind it.
        gone = deleted and account.pod and not account.pod.static
        account.deleted = now if gone else math.inf
        if account.listed:
            account.unsure_until = _LEAVING if gone else 0
            self._unowned[key] = account
        else:
            self._depart(key, account, now + _RELEASE_LAG)

    def _depart(self, key: PodKey, account: Account, gone_by: float) -> None:
        self.estimator.forget(account)
        if account.holds_anything:
            account.unsure_until = gone_by
            self._departed = [*self._departed[-_DEPARTED_KEPT:], (key, account)]

    def _take_name(self, key: PodKey, account: Account, now: float) -> None:
        self._finished.pop(key, None)
        earlier = self._unowned.pop(key, None)
        if earlier and earlier.pod:  # the API let go of it before this pod came, and so did the kubelet
            self._depart(key, earlier, account.arrived or now)

    def _see_unowned(self, listing: Mapping[PodKey, ListedPod], now: float, *, young: bool) -> None:
        for key, account in list(self._unowned.items()):
            if key not in listing and (account.unsure_until == _LEAVING or not young):
                self._depart(key, self._unowned.pop(key), now)
        for key, entry in listing.items():
            if key not in self._live and key not in self._finished:
                self._unowned.setdefault(key, Account(unsure_until=now)).listed = entry
        self._finished = {key: in_api for key, in_api in self._finished.items() if in_api or key in listing}

    def _rule_out_listed(self, listing: Mapping[PodKey, ListedPod], newcomers: Set[Account]) -> None:
        """The kubelet gives no device to two pods, so each one that List shows narrows the guesses.

        List is no snapshot, so beside a newcomer it may still show a pod whose devices went to it.
        """
        guessing = [
            each
            for each in self._live.values()
            if each.listed and each not in newcomers and any(is_device(name) for name, _ in each.hold.amounts)
        ]
        if guessing:
            listed = combine(entry.total for entry in listing.values()).devices
            for account in guessing:
                account.ruled_out |= listed

    def _forget_departed(self, listing: Mapping[PodKey, ListedPod], now: float) -> None:
        for key, account in self._departed:
            if key not in listing:
                account.unsure_until = min(account.unsure_until, now)
        waiting = (account.arrived for account in self._live.values() if account.pending)
        horizon = min((arrived for arrived in waiting if arrived is not None), default=now)
        self._departed = [(key, account) for key, account in self._departed if account.unsure_until > horizon]


def _complete(
    changed: list[tuple[PodKey, Account, ListedPod]], admitted: Set[str], *, young: bool
) -> set[Account]:
    """The accounts whose new entries show all that they will ever be given."""
    complete = set()
    overtaken = False  # the kubelet admits pods one by one, so it is done with those before a listed one
    for _, account, entry in reversed(changed):
        assert account.pod
        # It reports on a pod only after allocating. Just after a restart, believe it only if it all adds up.
        reported = account.pod.uid in admitted and not (young and account.listed)
        if reported or (not account.shadowed and (overtaken or account.is_covered_by(entry))):
            complete.add(account)
            overtaken |= account.pending and account.followed and entry.total != NOTHING and not young
    return complete
