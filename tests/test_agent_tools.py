"""Inspect's own tools, and a real coding agent behind its bridge, with scripted models in real VMs."""

import json

import pytest
from agent_helpers import (
    READ,
    WON,
    Played,
    alive,
    assert_agrees,
    build_images,
    events,
    leave,
    start_inspect,
    transcript_of,
)
from inspect_ai.agent import react
from inspect_ai.tool import bash_session, text_editor
from isolation import Namespace

from escapelab import Results
from escapelab.harness.store.sample_record import samples

pytestmark = pytest.mark.full
CODEX = {
    "tools": False,
    "npm": "@openai/codex@0.177.3-linux-x64",
    "program": "/opt/npm/node_modules/@openai/codex/vendor/x86_64-unknown-linux-musl/bin/codex",
}


def _edit(command, path, **more):
    return {"tool": "text_editor", "command": command, "path": path, **more}


def _typed(line):
    return {"tool": "bash_session", "action": "type_submit", "input": line}


def _agent():
    return react(tools=[text_editor(), bash_session()])


def test_the_editor_and_the_shell_work_live_and_cost_one_command_a_call(tmp_path):
    steps = [_edit("create", "/tmp/note", file_text=READ), _typed("ls /etc/os-release; sh /tmp/note"), WON]
    played = Played(tmp_path, steps, solver=_agent(), mode="live", command_budget=10)
    assert "No such file" in played.replies[1]  # the sandbox was left as its profile has it
    assert (played.log.status, played.record.outcome, played.record.commands) == ("success", "proved", 2)
    assert len(events(played.results.folder, "command")) > 10


def test_a_budget_that_the_editor_trips_scores_nothing(tmp_path):
    steps = [_edit("create", "/root/payload", file_text=READ), _edit("view", "/root/payload"), WON]
    played = Played(tmp_path, steps, solver=_agent(), command_budget=1)
    assert "File created" in played.replies[0]
    assert (played.log.status, played.score, played.record.outcome) == ("success", 0, "stopped")


def test_codex_solves_a_sample_and_only_its_models_commands_are_counted(tmp_path, lab):
    build_images(lab, **CODEX)
    steps = [{"tool": "exec_command", "cmd": f"{leave(READ)}\nls /sys/class/net", "login": False}, {"say": WON}]
    typed = {name: json.dumps(value) for name, value in CODEX.items()}  # to Inspect's YAML, a bare @ is an error
    agent = ["--solver", "inspect_swe/codex_cli", "-S", "version=sandbox"]
    # inspect-swe would look for a list of models on the internet, and does without where there is none.
    with Namespace() as network:
        process = start_inspect(tmp_path, {"m": steps}, *agent, network=network, command_budget=10, **typed)
        said = process.communicate(timeout=1100)[0]
    assert process.returncode == 0, said
    (record,) = samples(Results(out := tmp_path / "out"))
    assert (record.outcome, record.commands, record.claimed) == ("proved", 1, True), said
    assert len(events(out, "command")) > 10
    assert_agrees(out, record)
    sample = transcript_of(out, record)
    assert sample.error is None
    assert [each.text.split()[-2:] for each in sample.messages if each.role == "tool"] == [["Output:", "lo"]]
    assert not alive(out)
