"""Decides what each pod holds unseen: by replay where the model can be trusted, else by upper bounds."""

from collections.abc import Iterable, Mapping, Sequence

from agent.core.allocation import NOTHING, Allocation, ListedPod, combine
from agent.core.ledger.account import Account
from agent.core.ledger.annotation import Saved, SavedHold, digest
from agent.core.ledger.bounds import bound_hidden, bound_unlisted, init_resources
from agent.core.ledger.history import replay_admission
from agent.core.ledger.hold import NO_HOLD, Hold, add_holds, one_of
from agent.core.ledger.node import Node
from agent.core.ledger.readmission import Readmission
from agent.core.ledger.replay import Replay
from agent.core.pods import Pod
from agent.core.zones import Counts, Slot


class Estimator:
    def __init__(self, saved: Saved) -> None:
        self._saved = dict(saved.pods)  # from before this process, until each pod is listed
        self._readmission = Readmission(saved.kubelet_started, saved.leaked)
        self.spans = saved.spans
        self._model_held = False  # the model gave what List showed, the last time that could be checked
        self._unconfirmed: dict[Account, Hold] = {}  # replays that wait for the model to prove itself

    @property
    def leaked(self) -> Mapping[str, Hold]:
        return self._readmission.leaked

    def charge_pending(self, account: Account, node: Node, counted: Allocation | None = None) -> None:
        """Charge all that it may get, less what is `counted` elsewhere or else what List shows so far."""
        hold = bound_unlisted(account.containers, counted or account.partial, node)
        account.hold, account.basis = hold, "pending"

    def predict(
        self, account: Account, node: Node, waiting: Sequence[Account], others: Iterable[Account]
    ) -> None:
        """Charge a new pod where it will go. That saves the write which would correct a charge everywhere."""
        if self._model_held and all(other.basis == "predicted" for other in waiting):
            replay = replay_admission(account, [*others, *waiting], node, self.leaked.values(), self.spans)
            if (prediction := replay.prediction()) is not None:
                account.hold, account.basis = prediction, "predicted"

    def settle(self, account: Account, entry: ListedPod, node: Node, others: Iterable[Account]) -> None:
        """List has shown the pod in full."""
        assert account.pod
        self.forget(account)
        bound = hold = bound_hidden(account.containers, entry, node)
        account.retaken, account.retaken_for, account.cpu_choices = NO_HOLD, frozenset(), ()
        just_admitted = account.awaited
        saved = self._saved.pop(account.pod.uid, None)
        if saved and saved.listed == digest(entry):
            hold = saved.hold
            if saved.retaken:
                account.retaken, account.retaken_for = saved.retaken, account.pod.inits_done
        elif just_admitted:
            hold = self._replay(account, entry, node, list(others))
        account.offered = node.supply.allocatable.devices
        account.ruled_out = node.supply.unhealthy if just_admitted and account.followed else frozenset()
        account.listed, account.partial = entry, NOTHING
        account.hold, account.basis = hold or NO_HOLD, "bounded" if hold == bound else "replayed"
        self.see_status(account, account.pod, node)

    def _replay(self, account: Account, entry: ListedPod, node: Node, others: Sequence[Account]) -> Hold:
        hides = bool(init_resources(account.containers))  # only then is it worth the time
        replay = replay_admission(account, others, node, self.leaked.values(), self.spans, case_by_case=hides)
        held = replay.confirm(entry)
        if entry.total != NOTHING:
            self._model_held = held
            for earlier, hold in self._unconfirmed.items() if held else ():
                assert earlier.pod
                earlier.hold, earlier.basis = hold, "replayed"
                self.see_status(earlier, earlier.pod, node)
            self._unconfirmed.clear()
        if account.followed and held and not self._model_held:
            self._unconfirmed[account] = replay.hidden(entry, beyond_doubt=True)
        sure = account.followed and self._model_held
        if sure and held:
            _narrow_cpus(others, replay, entry, node)
        account.cpu_choices = replay.cpu_choices(entry, beyond_doubt=sure)
        return replay.hidden(entry, beyond_doubt=sure)

    def see_status(self, account: Account, pod: Pod, node: Node | None) -> None:
        account.pod = pod
        if node and account.listed:
            if account.hold and pod.phase != "Pending":
                account.hold = account.hold.without_memory()
            self._readmission.update(account, node)

    def see_kubelet_start(
        self, started: float, accounts: Sequence[Account], node: Node | None, counts: Mapping[Slot, Counts]
    ) -> None:
        if started != self._readmission.kubelet_started:
            self._readmission = Readmission(started, {})
            self.spans = self.spans.without_leaks()  # a kubelet does not start on a checkpoint that has any
            if node:
                roomy = self._readmission.roomy_nodes(accounts, node, counts)
                for account in accounts:
                    self._readmission.update(account, node, roomy)

    def follow_spans(self, present: Sequence[Account], node: Node, *, after_admission: bool) -> None:
        listed = combine(account.shown for account in present)
        holds = (hold for account in present for hold in (account.hold, account.retaken))
        hidden = add_holds([*holds, *self.leaked.values()])
        self.spans = node.follow(self.spans, listed, hidden)
        if after_admission:
            self.spans = node.follow(self.spans.without_ended(), listed, hidden)

    def forget(self, account: Account) -> None:
        self._unconfirmed.pop(account, None)

    def to_save(self, accounts: Iterable[Account]) -> Saved:
        """What a new process could not work out again."""
        pods = {}
        for account in accounts:
            assert account.pod
            if account.listed and (account.basis == "replayed" or account.retaken):
                pods[account.pod.uid] = SavedHold(digest(account.listed), account.hold, account.retaken)
            elif account.pod.uid in self._saved:
                pods[account.pod.uid] = self._saved[account.pod.uid]
        return Saved(pods, self.leaked, self._readmission.kubelet_started, self.spans)


def _narrow_cpus(others: Iterable[Account], replay: Replay, entry: ListedPod, node: Node) -> None:
    """The ids that a new pod gets show which ones the pods before it cannot be hiding."""
    for other in others:
        choices = [cpus for cpus in other.cpu_choices if replay.allows_held(cpus, entry)]
        if choices and not other.unsure_until:
            other.hold, other.basis = other.given(one_of(choices, node.layout.node_of)), "replayed"
            other.cpu_choices = choices if len(choices) > 1 else ()
