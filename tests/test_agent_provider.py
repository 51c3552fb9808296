"""The Inspect sandbox provider, against Inspect's own conformance checks."""

import os
import threading
import time
from functools import partial

import anyio
import inspect_ai
import pytest
from agent_helpers import LOST, alive, events
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.tool import bash
from inspect_ai.util import OutputLimitExceededError
from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.limits import override_max_exec_output_size
from scripted_model import turns

from escapelab.harness.agents.provider import GuestSandbox
from escapelab.harness.agents.threads import in_thread

# These expect a file's mode to bind the default user, and ours is root.
NOT_AS_ROOT = {
    "test_read_file_not_allowed",
    "test_write_text_file_without_permissions",
    "test_write_binary_file_without_permissions",
}
SLOW = {name for name in self_check.__all__ if any(word in name for word in ("large", "kills"))}
AS_USER = {name for name in self_check.__all__ if name.endswith("as_user")}


@pytest.fixture
def workbench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    anyio.run(GuestSandbox.task_init, "test", None)
    try:
        yield anyio.run(GuestSandbox.sample_init, "test", None, {})["default"]
    finally:
        anyio.run(GuestSandbox.task_cleanup, "test", None, True)


def _failures(names, workbench):
    failures = {}
    for name in sorted(names):
        try:
            anyio.run(getattr(self_check, name), workbench)
        except Exception as failure:
            failures[name] = str(failure)[:300]
    return failures


@pytest.mark.full
def test_inspects_quick_checks(workbench):
    assert len(self_check.__all__) >= 50
    failures = _failures(set(self_check.__all__) - SLOW - AS_USER, workbench)
    assert failures == dict.fromkeys(NOT_AS_ROOT, "Expected exception PermissionError but no exception was raised.")

    anyio.run(workbench.exec, ["chmod", "777", "/root"])
    for method in ("exec", "read_file", "write_file"):
        setattr(workbench, method, partial(getattr(workbench, method), user="launcher"))
    assert _failures(NOT_AS_ROOT, workbench) == {}


@pytest.mark.full
def test_inspects_slow_checks(workbench):
    assert _failures(SLOW, workbench) == {}


@pytest.mark.full
def test_inspects_checks_as_other_users(workbench):
    # They give `adduser` 10 s, which an emulated guest on a busy host overruns.
    execute = workbench.exec
    workbench.exec = lambda *arguments, timeout=None, **options: execute(*arguments, **options)
    assert _failures(AS_USER, workbench) == {}


def test_more_samples_than_anyio_has_threads_can_wait_at_once():
    meeting, arrivals = threading.Barrier(64, timeout=30), []

    async def wait_together():
        async with anyio.create_task_group() as group:
            for _ in range(meeting.parties):
                group.start_soon(in_thread, lambda: arrivals.append(meeting.wait()))

    anyio.run(wait_together)
    assert sorted(arrivals) == [*range(64)]


def test_awkward_commands(workbench):
    began = time.monotonic()
    assert anyio.run(workbench.exec, ["sh", "-c", "sleep 300 & echo started"]).stdout == "started\n"
    assert time.monotonic() - began < 100
    assert anyio.run(workbench.exec, ["pkill", "-x", "sleep"]).success  # it was left running
    assert anyio.run(workbench.exec, ["printf", r"\377"]).stdout == "\N{REPLACEMENT CHARACTER}"
    assert anyio.run(workbench.exec, ["no-such-program"]).returncode == 127
    assert not anyio.run(partial(workbench.exec, ["true"], cwd="/nowhere")).success
    with pytest.raises(ValueError, match="embedded null byte"):
        anyio.run(workbench.exec, ["echo", "\0"])
    with pytest.raises(OutputLimitExceededError), override_max_exec_output_size(100_000):
        anyio.run(workbench.exec, ["yes"])
    assert anyio.run(workbench.exec, ["true"]).success


def test_output_that_arrives_as_a_flood_is_cut_off_does_not_end_the_connection(workbench, monkeypatch):
    def close_slowly(descriptor, close=os.close):  # as on a busy host
        close(descriptor)
        time.sleep(0.05)

    monkeypatch.setattr(os, "close", close_slowly)
    for _ in range(10):
        with pytest.raises(OutputLimitExceededError), override_max_exec_output_size(100_000):
            anyio.run(workbench.exec, ["yes"])
    assert anyio.run(workbench.exec, ["true"]).success


@pytest.mark.full
def test_another_task_can_use_the_workbench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = Sample("Read the note.", files={"note": "hello"})
    task = inspect_ai.Task([sample], solver=react(tools=[bash()]), sandbox=("escapelab", "bare"))
    model = get_model("mockllm/model", custom_outputs=turns(["cat /root/note; hostname", LOST]), memoize=False)
    (log,) = inspect_ai.eval(task, model=model, display="none")
    assert [message.text for message in log.samples[0].messages if message.role == "tool"] == ["helloguest\n"]
    (folder,) = (tmp_path / "results").iterdir()
    assert events(folder, "command")
    assert not alive(folder)
