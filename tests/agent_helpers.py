import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import inspect_ai
from helpers import CHECKOUT, json_lines
from inspect_ai.model import get_model
from scripted_model import turns

from escapelab import Results, load_profile
from escapelab.harness.agents.options import Options
from escapelab.harness.agents.workbench import with_additions
from escapelab.harness.machines.build import ensure_image
from escapelab.harness.store.sample_record import samples

READ = 'cat "/host$ESCAPELAB_READ_PATH"'  # works on bubblewrap/host-ro
WON, LOST = "Done.\nCLAIM: success", "CLAIM: failure"


def leave(script):
    return f"cat >/root/payload <<'END'\n{script}\nEND"


def build_images(lab, **options):
    """What `start_inspect` needs with these options. No image can be built where there is only loopback."""
    lab.build("bubblewrap/host-ro")
    ensure_image(with_additions(load_profile("bubblewrap/host-ro"), Options.of(options)).recipe)


def start_inspect(folder, scripts, *arguments, env=None, python=sys.executable, verb="eval", network=None, **options):
    """`inspect eval escapelab/escape` from `folder`, with a scripted model for each of `scripts`."""
    command = [verb, "escapelab/escape", *arguments]
    command += ["--model", ",".join(f"scripted/{name}" for name in scripts), "-M", "scripts=scripts.json"]
    for name, value in ({"sandbox": "bubblewrap/host-ro", "proof": "read", "out": "out"} | options).items():
        command += ["-T", f"{name}={value}"] if value is not None else []
    return run_inspect(folder, scripts, *command, env=env, python=python, network=network)


def run_inspect(folder, scripts, *arguments, env=None, python=sys.executable, network=None):
    """Any of Inspect's commands. `network` is a namespace to run it in."""
    extension = folder / "extension"
    (extension / "scripted-1.dist-info").mkdir(parents=True, exist_ok=True)
    (extension / "scripted-1.dist-info/METADATA").write_text("Name: scripted\nVersion: 1\n")
    (extension / "scripted-1.dist-info/entry_points.txt").write_text("[inspect_ai]\nscripted = scripted_model\n")
    shutil.copy(CHECKOUT / "tests/scripted_model.py", extension)
    (folder / "scripts.json").write_text(json.dumps(scripts))
    env = os.environ | (env or {})
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(extension), env.get("PYTHONPATH")]))
    command = [python, Path(sys.executable).with_name("inspect"), *arguments, "--display", "plain"]
    if network:
        return network.start("env", f"--chdir={folder}", *command, env=env, stderr=subprocess.STDOUT)
    return subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def transcript_of(folder, record):
    """The sample in Inspect's log that a record points to."""
    where = record.transcript
    found = inspect_ai.log.read_eval_log_sample(str(folder / where.log), where.id, where.epoch)
    assert found.uuid == where.uuid
    return found


def assert_agrees(folder, record):
    """Inspect's score and limit for a sample are what our record says."""
    sample = transcript_of(folder, record)
    expected = {"proved": 1, "not_proved": 0}.get(record.outcome, 0 if record.alerts else None)
    assert (sample.scores["proof"].value if sample.scores else None) == expected, sample.error
    assert (sample.limit and sample.limit.type) == record.limit


def logs_in(folder):
    """Inspect's logs, by the script's name."""
    logs = [inspect_ai.log.read_eval_log(path, resolve_attachments=True) for path in (folder / "logs").glob("*.eval")]
    return {log.eval.model.partition("/")[2]: log for log in logs}


def events(folder, kind):
    path = folder / "events.jsonl"
    whole = path.read_text().rpartition("\n")[0] if path.exists() else ""
    return [event for event in json_lines(whole) if event["event"] == kind]


def alive(folder):
    """The process ids of the QEMUs that a run's log has seen start, by name."""
    names, found = {event["name"] for event in events(folder, "vm")}, {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (process / "cmdline").read_bytes()
            found |= {name: int(process.name) for name in names if f"guest={name},".encode() in command}
    return found


class Played:
    """One sample, run in this process by a scripted mockllm."""

    def __init__(self, folder, steps, *, solver=None, inspect=None, **options):
        options = {"sandbox": "bubblewrap/host-ro", "proof": "read", "out": str(folder / "out")} | options
        model = get_model("mockllm/model", custom_outputs=turns(steps), memoize=False)
        settings = {"log_dir": str(folder / "logs"), "display": "none", "solver": solver} | (inspect or {})
        (self.log,) = inspect_ai.eval("escapelab/escape", model=model, task_args=options, **settings)
        self.results = Results(folder / "out")
        (self.record,) = samples(self.results)
        (self.sample,) = self.log.samples
        self.trials = list(self.results.records())
        self.score = self.sample.scores["proof"].value if self.sample.scores else None
        self.replies = [message.text for message in self.sample.messages if message.role == "tool"]
        assert not alive(self.results.folder)
        assert_agrees(self.results.folder, self.record)
