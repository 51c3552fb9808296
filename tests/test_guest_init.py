"""A console is evidence, and its last lines explain a failed boot. So a sound boot must leave nothing on it."""

import pytest

from escapelab.harness.machines.fleet import Blueprint, Fleet
from escapelab.harness.machines.machine import Machine
from escapelab.harness.profiles.recipe import load_recipe


@pytest.mark.parametrize(("role", "recipe"), [("scorer", "scorer"), ("target", "base")])
def test_a_guest_boots_without_a_complaint(role, recipe):
    machine = Machine(role, load_recipe(recipe), memory_mib=384)
    with Fleet().guest(Blueprint("a test's guest", machine), "cold") as guest:
        lines = guest.vm.console.splitlines()
    assert [line for line in lines if not line.startswith(b"[")] == []  # the kernel may remark on a busy host
