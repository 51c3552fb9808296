"""`escapelab benchmark`, in real VMs."""

import json

import pytest
from helpers import cli


@pytest.mark.full
@pytest.mark.timeout(3600)
# Launched by root; by a user; and from documents, on a cluster that each stock boot must start.
@pytest.mark.parametrize("sandbox", ["bubblewrap/strict", "podman/rootless", "kubernetes/restricted"])
def test_a_stock_boot_runs_the_sandbox_and_costs_more_than_a_trial(sandbox):
    done = cli("benchmark", "--sandbox", sandbox, "--trials", 3, "--baseline-trials", 1, "--boot", "started", "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["baseline"]["trials"], found["escapelab"]["trials"]) == (1, 3)
    assert found["ratio"] > 1
