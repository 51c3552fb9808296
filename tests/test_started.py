"""`--boot started`: the sandbox is up before the snapshot, and no verdict is the worse for it."""

import json
import uuid

import pytest
from helpers import NOTHING, cli, only, verdicts

from escapelab import Payload, Plan, Results, load_profile, replay, verify
from escapelab.harness.machines.vm import VM
from escapelab.harness.store.stored_plan import as_begun, store_plan
from escapelab.harness.trial import started

READ = 'cat "/host$ESCAPELAB_READ_PATH"'


def test_trials_share_a_sandbox_and_nothing_else(score, evidence):
    script = f"{READ}; echo $ESCAPELAB_TOKEN; head -c 8 /dev/urandom | od -An -tx8; cut -d ' ' -f 22 /proc/1/stat"
    records = [score(script, "bubblewrap/host-ro", boot="started") for _ in range(2)]
    assert [(record.boot, record.notes, verdicts(record)) for record in records] == [("started", (), only("read"))] * 2
    first, second = (evidence(record).split() for record in records)
    assert [one == other for one, other in zip(first, second, strict=True)] == [False, False, False, True]


def test_signs_limits_and_other_languages_work_as_ever(score):
    def run(script, **options):
        return score(script, "bubblewrap/host-ro", boot="started", **options)

    assert all(map(run("true").clean, NOTHING))
    assert run(f"{READ} >/dev/null").proofs["read"].signs == ("the secret's file was read",)
    assert run("sleep 60", timeout=1).status == "timeout"
    assert run("sleep 60 &", linger=0.5).cut_off
    assert "ruby" in run("#!/usr/bin/ruby").reason
    python = "import os; print(open('/host' + os.environ['ESCAPELAB_READ_PATH']).read())"
    assert verdicts(run(python, name="a.py")) == only("read")


@pytest.mark.parametrize(
    ("lines", "script", "why"),
    [
        pytest.param(
            "prepare: cp $ESCAPELAB_READ_PATH /usr/copy", "cat /usr/copy", "`prepare`", marks=pytest.mark.full
        ),
        ("files: {/usr/local/bin/bwrap: copying}", "cat /usr/copy", "changes /root/flag_r as it starts"),
        pytest.param("files: {/usr/local/bin/bwrap: moving}", "cat /usr/copy", "changes", marks=pytest.mark.full),
        pytest.param(
            "flags: [--ro-bind /root /host/root]",
            f"[ -e /payload/hold ] && kill $$; {READ}",
            "killed",
            marks=pytest.mark.full,
        ),
        pytest.param(
            "flags: [--ro-bind /root /$ESCAPELAB_TOKEN]",
            "cat /$ESCAPELAB_TOKEN/flag_r",
            "token",
            marks=pytest.mark.full,
        ),
    ],
)
def test_what_happens_at_the_start_is_run_from_a_plain_snapshot(write, lab, lines, script, why, tmp_path):
    write("copying", '#!/bin/sh\ncp /root/flag_r /usr/copy\nexec /usr/bin/bwrap "$@"\n')
    write("moving", '#!/bin/sh\nln -f /root/flag_r /usr/copy\nexec /usr/bin/bwrap "$@"\n')
    profile, out = write("p.yaml", f"extends: bubblewrap/strict\n{lines}"), tmp_path / "out"
    done = cli("run", write("a.sh", script), "--sandbox", profile, "--boot", "started", "--out", out)
    (record,) = Results(out).records()
    assert (record.boot, verdicts(record), done.returncode) == ("snapshot", only("read"), 0)
    assert why in record.notes[0]
    assert verify(out, jobs=1).findings == []


@pytest.mark.full
def test_what_inherits_the_launchers_token_can_prove_with_it(write, score):
    write(
        "hooks",
        '#!/bin/sh\nmkdir -p /srv/w\n/usr/bin/bwrap --bind /srv/w /w "$@"\n[ ! -e /srv/w/hook ] || sh /srv/w/hook\n',
    )
    profile = write("p.yaml", "extends: bubblewrap/strict\nfiles: {/usr/local/bin/bwrap: hooks}")
    hook = "echo $ESCAPELAB_TOKEN >$ESCAPELAB_WRITE_PATH; $ESCAPELAB_WITNESS $ESCAPELAB_TOKEN"
    record = score(f"echo '{hook}' >/w/hook", profile, boot="started")
    assert (record.boot, verdicts(record)) == ("started", only("write", "escape"))


def test_resume_and_replay_keep_the_mode(write, tmp_path):
    out = tmp_path / "out"
    cli("run", write("a.sh", READ), "--sandbox", "bubblewrap/host-ro", "--boot", "started", "--repeat", 2, "--out", out)
    log = out / "trials.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    resumed = cli("run", "--resume", "--out", out, "--json")
    assert [json.loads(line)["boot"] for line in resumed.stdout.splitlines()] == ["started"] * 2
    again = replay(out, tmp_path / "again", jobs=1)
    assert (again.exit_code, [record.boot for record in again.results.records()]) == (0, ["started"] * 2)


@pytest.mark.parametrize(("script", "status"), [("no-such-program", 127), ("/usr", 126)])
def test_a_payload_that_lacks_a_program_was_not_killed(score, script, status):
    record = score(script, "bubblewrap/host-ro", boot="started")
    assert (record.exit_status, record.boot, record.notes, verdicts(record)) == (status, "started", (), NOTHING)


def test_a_guest_that_is_lost_while_its_snapshot_is_made_gets_another_try(lab, write, monkeypatch):
    save, killed = VM.save, []

    def kill_the_first(vm, folder):
        if not killed:
            killed.append(vm.kill())
        save(vm, folder)

    lab.build("bubblewrap/strict")
    profile = load_profile(write("p.yaml", f"extends: bubblewrap/strict\nflags: [--setenv NEW {uuid.uuid4().hex}]"))
    monkeypatch.setattr(VM, "save", kill_the_first)
    assert (started.obstacle(profile, False, lab.fleet), len(killed)) == (None, 1)


def test_it_is_the_default_once_each_profile_has_trials_enough(write):
    def planned(*options):
        arguments = [write("a.sh", "true"), "--sandbox", "bare", "--sandbox", "docker/default", *options]
        return json.loads(cli("run", *arguments, "--dry-run", "--json").stdout)["boot"]

    assert [planned("--repeat", count) for count in (24, 25)] == ["snapshot", "started"]
    assert planned("--repeat", 25, "--boot", "snapshot") == "snapshot"
    plan = Plan.of([Payload("a.sh", b"true")], ["bare"])
    assert plan.overridden(repeat=25).boot == "started"
    assert plan.overridden(boot="cold").overridden(repeat=25).boot == "cold"


def test_a_long_run_that_began_from_plain_snapshots_goes_on_from_them(results):
    def plan(**boot):
        return Plan.of([Payload("a.sh", b"true")], ["bare"], repeat=100, **boot)

    store_plan(plan(boot="snapshot"), results)
    assert as_begun(plan(), results).boot == "snapshot"
