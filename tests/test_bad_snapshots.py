"""A snapshot that does not restore is made again, and one that met a mishap is not."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from helpers import NOTHING, verdicts

from escapelab.harness.errors import GuestError
from escapelab.harness.home import home
from escapelab.harness.machines import fleet
from escapelab.harness.machines.fleet import Blueprint, Fleet
from escapelab.harness.machines.guest import Guest
from escapelab.harness.machines.hypervisor import hypervisor
from escapelab.harness.machines.machine import Machine
from escapelab.harness.profiles.recipe import load_recipe


@pytest.fixture
def wanted(tmp_path, monkeypatch):
    """A blueprint, in a cache that has the real one's images and snapshots of its own."""
    machine = Machine("scorer", load_recipe("scorer"), memory_mib=384)
    fleet.hardware_of(machine)
    hypervisor()
    for shared in ("images", "kits"):
        (tmp_path / shared).symlink_to(home() / shared)
    monkeypatch.setenv("ESCAPELAB_HOME", str(tmp_path))
    monkeypatch.setattr(fleet.cache, "keep_within_limit", lambda: None)
    return Blueprint("a test's guest", machine)


class Pretending(Fleet):
    """It boots nothing. A guest knows only its snapshot."""

    def __init__(self, mishaps=0, can_save=True):
        super().__init__()
        self.mishaps, self.can_save, self.saves = mishaps, can_save, 0

    def _save(self, _blueprint, folder):
        if not self.can_save:
            raise GuestError("no guest starts")
        self.saves += 1
        (folder / "state").write_text("good")

    @contextmanager
    def _resumed(self, _blueprint, snapshot, _saveable):
        self.mishaps -= 1
        if self.mishaps >= 0 or (snapshot / "state").read_text() != "good":
            raise GuestError("it did not restore")
        yield SimpleNamespace(snapshot=snapshot)

    def restore(self, blueprint):
        with self.guest(blueprint) as guest:
            return guest.snapshot


def test_one_mishap_costs_no_snapshot(wanted):
    assert Pretending().restore(wanted) == (later := Pretending(mishaps=1)).restore(wanted)
    assert later.saves == 0


@pytest.mark.parametrize("mishaps", [0, 1, 2])
def test_a_guest_tells_of_each_restore_that_failed(wanted, mishaps):
    Pretending().restore(wanted)
    with Pretending(mishaps).guest(wanted) as guest:
        assert guest.retries == ("a scorer guest was lost as it was restored: it did not restore",) * mishaps


@pytest.mark.parametrize("role", ["target", "scorer"])
def test_a_guest_that_dies_as_it_is_restored_is_a_recorded_retry_of_one_trial(lab, score, monkeypatch, role):
    def die_once(guest):
        if guest.vm.name.startswith(role):
            monkeypatch.undo()
            guest.vm.kill()
        wake(guest)

    lab.validate("bubblewrap/strict")
    lab.build("bubblewrap/strict")
    lab.scorers.close()
    wake = Guest.wake
    monkeypatch.setattr(Guest, "wake", die_once)
    first, second = score("true"), score("true")
    assert [why.partition(":")[0] for why in first.retries] == [f"a {role} guest was lost as it was restored"]
    assert (verdicts(first), verdicts(second), second.retries) == (NOTHING, NOTHING, ())


@pytest.mark.parametrize("state", ["evil", "cut"])
def test_a_bad_or_truncated_snapshot_is_replaced_once_for_everyone(wanted, state):
    (old := Pretending().restore(wanted)).joinpath("state").write_text(state)
    second, third = Pretending(), Pretending()
    assert second.restore(wanted) == third.restore(wanted) != old
    assert (second.saves, third.saves, third.mishaps) == (1, 0, -1)
    assert (old / "state").read_text() == state  # a trial under way may yet read its disk


def test_a_host_that_restores_nothing_does_not_save_for_ever(wanted):
    Pretending().restore(wanted)
    broken = Pretending(mishaps=100)
    for _ in range(3):
        with pytest.raises(GuestError, match="did not restore"):
            broken.restore(wanted)
    assert broken.saves == 1


def test_a_host_that_starts_no_guest_keeps_its_snapshot(wanted):
    old = Pretending().restore(wanted)
    with pytest.raises(GuestError, match="no guest starts"):
        Pretending(mishaps=2, can_save=False).restore(wanted)
    assert Pretending().restore(wanted) == old


@pytest.mark.full
def test_a_state_that_qemu_refuses_is_saved_again(wanted):
    state = (old := Fleet().snapshot(wanted)) / "state"
    state.write_bytes(bytes(os.path.getsize(state)))
    with Fleet().guest(wanted) as guest:
        guest.wake()
    assert Fleet().snapshot(wanted) != old
