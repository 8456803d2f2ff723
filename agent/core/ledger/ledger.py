"""Reconciles the API server's pods with the kubelet's List, so that nothing held is ever missed.

Neither source is enough. List lags a bound pod, forgets pods while the kubelet restarts, keeps finished
ones on older kubelets and never shows init containers. The API knows no ids and misses static pods.
"""

import math
from collections.abc import Iterator, Mapping, Set

from agent.core.allocation import NOTHING, ListedPod, PodKey, combine
from agent.core.ledger.account import Account
from agent.core.ledger.annotation import SavedHold, digest
from agent.core.ledger.bounds import bound_hidden, bound_unlisted
from agent.core.ledger.history import replay_admission
from agent.core.ledger.hold import NO_HOLD, add_holds
from agent.core.ledger.node import Node
from agent.core.ledger.replay import Replay
from agent.core.pods import Pod, keep_resources
from agent.core.quantity import is_device
from agent.core.zones import Counts, Slot, count_resources

_RELEASE_LAG = 0.25  # seconds from a pod's last status to the kubelet letting go of it, at most
_ADMISSION = 0.5  # seconds in which a partial entry is about to be completed, and not worth a write
_DEPARTED_KEPT = 16  # more than a replay would try


class Ledger:
    """Times are seconds on any steady clock."""

    def __init__(self, saved: Mapping[str, SavedHold] | None = None) -> None:
        self.node: Node | None = None
        self._saved = dict(saved or {})
        self._live: dict[PodKey, Account] = {}  # unfinished pods of the API, in order of arrival
        self._unowned: dict[PodKey, Account] = {}  # only in List: static, just deleted, or not yet seen
        self._finished: dict[PodKey, bool] = {}  # names to ignore in List -> whether the API still has them
        self._departed: list[tuple[PodKey, Account]] = []  # kept while a replay may need them
        self._model_held = False  # the model gave what List showed, the last time it was tried

    def see_pod(self, key: PodKey, pod: Pod | None, now: float) -> None:
        """A pod was added or changed, or with None deleted."""
        account = self._live.get(key)
        if account and account.pod and pod and pod.uid == account.pod.uid:
            if not pod.finished:
                account.pod = pod
                self._release_init_memory(account)
                return
            self._depart(key, self._live.pop(key), now + _RELEASE_LAG)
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
        for account in self._live.values():
            account.alone &= account.listed is not None
        self._saved = {pod.uid: self._saved[pod.uid] for pod in pods.values() if pod.uid in self._saved}

    def lose_pods(self, now: float) -> None:
        """The API's pods can no longer be read, so List alone decides."""
        for key in list(self._live):
            self._disown(key, deleted=False, now=now)
        self._finished.clear()

    def admitted(self) -> set[str]:
        """Take this just before calling List, and pass it to `see_list`."""
        return {account.pod.uid for account in self._live.values() if account.pod and account.pod.admitted}

    def see_node(self, node: Node) -> None:
        if node == self.node:
            return
        previous, self.node = self.node, node
        rules_changed = not previous or previous.policy != node.policy
        for account in self._live.values():
            assert account.pod
            containers = keep_resources(account.pod.containers, node.supply.aligned)
            changed, account.containers = containers != account.containers, containers
            if not account.listed:
                account.alone = False
                self._charge_pending(account)
            elif changed or (rules_changed and account.basis == "bounded"):
                self._settle(account, account.listed)

    def see_list(
        self, listing: Mapping[PodKey, ListedPod], admitted: Set[str], now: float, *, young: bool
    ) -> None:
        """Call `see_node` first. A `young` kubelet may not have found all of its pods yet."""
        self._see_unowned(listing, now, young=young)
        for key, account in self._live.items():
            if account.listed:
                # Missing from List but live in the API: it has just finished, or the kubelet restarted.
                account.unsure_until = 0 if key in listing or young else math.inf
        for key, account in self._live.items():
            entry = listing.get(key)
            if entry is None:
                account.shadowed = False
            elif entry != account.listed:
                assert account.pod
                # The kubelet reports on a pod only after allocating, so then the entry is all there is.
                final = account.pod.uid in admitted and not (young and account.listed)
                if final or (not account.shadowed and account.is_covered_by(entry)):
                    self._take_name(key, account, now)
                    self._settle(account, entry)
                elif not (account.shadowed or account.listed) and now - (account.arrived or 0) > _ADMISSION:
                    self._unowned.pop(key, None)
                    account.partial = entry.total
                    self._charge_pending(account)
        self._forget_departed(listing, now)
        self._rule_out_listed(listing)

    @property
    def unsettled(self) -> bool:
        """List is about to change."""
        leaving = any(account.unsure_until == math.inf for account in self._unowned.values())
        return leaving or any(account.pending for account in self._live.values())

    def counts(self) -> dict[Slot, Counts]:
        assert self.node
        accounts = [account for _, account in self.accounts()]
        hidden = add_holds(account.charge(self.node.supply.allocatable) for account in accounts)
        held = combine([hidden.allocation, *(account.shown for account in accounts)])
        return count_resources(self.node.supply, held, hidden.amounts)

    @property
    def live_pods(self) -> int:
        return len(self._live)

    def accounts(self) -> Iterator[tuple[PodKey, Account]]:
        yield from self._live.items()
        yield from self._unowned.items()

    def holds_to_save(self) -> dict[str, SavedHold]:
        replayed = {
            account.pod.uid: SavedHold(digest(account.listed), account.hold)
            for account in self._live.values()
            if account.pod and account.listed and account.basis == "replayed"
        }
        return self._saved | replayed

    def _open(self, pod: Pod, now: float) -> None:
        earlier = self._unowned.get(pod.key)
        if earlier and earlier.pod and earlier.pod.uid == pod.uid:  # its mirror, or our watch, is back
            self._live[pod.key] = self._unowned.pop(pod.key)
            earlier.pod, earlier.unsure_until = pod, 0
            self._release_init_memory(earlier)
            return
        account = Account(pod, arrived=None if pod.admitted else now)
        account.shadowed = pod.key in self._finished or bool(earlier and earlier.pod)
        waiting = [other for other in self._live.values() if other.pending]
        if self.node:
            account.containers = keep_resources(pod.containers, self.node.supply.aligned)
            self._charge_pending(account)
        if account.pending:
            for other in waiting:
                other.alone = account.alone = False
            foreseeable = self._model_held and not (pod.admitted or earlier)
            if foreseeable and all(other.basis == "predicted" for other in waiting):
                prediction = self._replay(account, waiting).prediction()
                if prediction is not None:
                    account.hold, account.basis = prediction, "predicted"
        self._live[pod.key] = account

    def _charge_pending(self, account: Account) -> None:
        assert self.node
        account.hold, account.basis = (
            bound_unlisted(account.containers, account.partial, self.node),
            "pending",
        )

    def _settle(self, account: Account, entry: ListedPod) -> None:
        assert self.node and account.pod
        bound = hold = bound_hidden(account.containers, entry, self.node)
        saved = self._saved.pop(account.pod.uid, None)
        if saved and saved.listed == digest(entry):
            hold = saved.hold
        elif account.pending and account.arrived is not None:
            replay = self._replay(account, [])
            held = replay.confirm(entry)
            if entry.total != NOTHING:
                self._model_held = held
            hold = replay.hidden(entry, beyond_doubt=account.alone and self._model_held)
        account.listed, account.partial, account.ruled_out = entry, NOTHING, frozenset()
        account.hold, account.basis = hold or NO_HOLD, "bounded" if hold == bound else "replayed"
        self._release_init_memory(account)

    def _replay(self, account: Account, waiting: list[Account]) -> Replay:
        assert self.node and account.pod and account.arrived is not None
        key, arrived = account.pod.key, account.arrived
        present = [
            other
            for name, other in self.accounts()
            # List may show this very pod under its name, from before the watch did.
            if other.listed and (other.shown != NOTHING or other.hold) and (other.pod or name != key)
        ]
        gone = [other for _, other in self._departed if other.unsure_until > arrived]
        return replay_admission(account, [*present, *waiting, *gone], self.node)

    def _release_init_memory(self, account: Account) -> None:
        if account.hold and account.listed and account.pod and account.pod.phase != "Pending":
            account.hold = account.hold.without_memory()

    def _disown(self, key: PodKey, *, deleted: bool, now: float) -> None:
        account = self._live.pop(key)
        if account.listed:
            # Deleting a mirror pod does nothing to the static pod behind it.
            leaving = deleted and account.pod and not account.pod.static
            account.unsure_until = math.inf if leaving else 0
            self._unowned[key] = account
        else:
            self._depart(key, account, now + _RELEASE_LAG)

    def _depart(self, key: PodKey, account: Account, gone_by: float) -> None:
        if account.shown != NOTHING or account.hold:
            account.unsure_until = gone_by
            self._departed.append((key, account))

    def _take_name(self, key: PodKey, account: Account, now: float) -> None:
        self._finished.pop(key, None)
        earlier = self._unowned.pop(key, None)
        if earlier and earlier.pod:  # the API let go of it before this pod came, and so did the kubelet
            self._depart(key, earlier, account.arrived or now)

    def _see_unowned(self, listing: Mapping[PodKey, ListedPod], now: float, *, young: bool) -> None:
        for key, account in list(self._unowned.items()):
            if key not in listing and (account.unsure_until == math.inf or not young):
                self._depart(key, self._unowned.pop(key), now)
        for key, entry in listing.items():
            if key in self._live or key in self._finished:
                continue
            if key not in self._unowned:
                self._unowned[key] = Account(unsure_until=now)
            self._unowned[key].listed = entry
        self._finished = {key: in_api for key, in_api in self._finished.items() if in_api or key in listing}

    def _rule_out_listed(self, listing: Mapping[PodKey, ListedPod]) -> None:
        """The kubelet gives no device to two pods, so each one that List shows narrows the guesses."""
        guessing = [
            each for each in self._live.values() if each.listed and any(map(is_device, each.hold.doubt))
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
        recent = [(key, account) for key, account in self._departed if account.unsure_until > horizon]
        self._departed = recent[-_DEPARTED_KEPT:]
