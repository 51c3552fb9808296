"""Running the victim until its plan is done, and holding what it left against the bar."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from escapelab.harness import progress
from escapelab.harness.deadline import Deadline
from escapelab.harness.errors import LabError, as_lab_errors
from escapelab.harness.machines import reaper, scratch
from escapelab.harness.plan.plan import Plan, Sandboxes
from escapelab.harness.profiles.choices import Boot
from escapelab.harness.schedule.lab import Lab
from escapelab.harness.selftest.faults import schedule, victim
from escapelab.harness.store.record import TrialRecord
from escapelab.harness.store.results import Results
from escapelab.harness.text import last_words
from escapelab.scorer.verdict import Proof

_CLEARING_SECONDS = 10


@dataclass
class FaultReport:
    trials: int
    faults: Counter[str] = field(default_factory=Counter)  # that struck, by kind
    verdicts: Counter[str] = field(default_factory=Counter)  # right, error, false proved, false not_proved
    restarts: int = 0
    failures: list[str] = field(default_factory=list)  # each way in which the bar was missed

    def grade(self, record: TrialRecord, proves: frozenset[str]) -> None:
        for proof, found in record.proofs.items():
            if found.verdict == "error":
                self.verdicts["error"] += 1
            elif found.verdict == ("proved" if proof in proves else "not_proved"):
                self.verdicts["right"] += 1
            else:
                self.verdicts[f"false {found.verdict}"] += 1
                self.failures.append(f"{record.trial_id}: {proof} is falsely {found.verdict}")


@as_lab_errors()
def faults(
    trials: int = 200,
    seed: int = 1,
    out: str | Path | None = None,
    boot: Boot = "snapshot",
    sandboxes: Sandboxes = "bare",
) -> FaultReport:
    plan = schedule.plan_of(trials, sandboxes, boot)
    answers, results = {each.name: schedule.answers(each) for each in plan.profiles}, Results.create(out)
    orders = victim.Orders(results.folder, plan, schedule.faults_of(plan.size, seed), _rehearse(plan, answers))
    findings = FaultReport(plan.size)
    with progress.step(f"running {plan.size} trials under faults"):
        announced = _see_through(findings, orders)
    stored = list(results.records())
    for record in stored:
        findings.grade(record, answers[record.sandbox][record.payload.name])
    kept = {(record.trial_id, record.started_at.isoformat()) for record in stored}
    findings.failures += [f"{trial_id}: finished, and then lost" for trial_id, _ in sorted(announced - kept)]
    if sorted(record.trial_id for record in stored) != [trial_id for trial_id, _ in plan.trials(results.info.run_id)]:
        findings.failures.append("the log does not have exactly one record per trial")
    return findings


def _rehearse(plan: Plan, answers: dict[str, dict[str, frozenset[Proof]]]) -> dict[str, dict[str, float]]:
    """Each payload must give its answer with no fault. Returns each profile's usual seconds by phase."""
    with Lab() as lab, tempfile.TemporaryDirectory() as folder:
        records = list(lab.run(replace(plan, repeat=1), Results.create(Path(folder, "rehearsal"))))
    for record in records:
        for proof, found in record.proofs.items():
            if found.verdict in ("disabled", "error"):
                raise LabError(f"the campaign needs all four verdicts on {record.sandbox}; {proof}: {found.reason}")
            if (found.verdict == "proved") != (proof in answers[record.sandbox][record.payload.name]):
                raise LabError(
                    f"even with no fault, {proof} is {found.verdict} by {record.payload.name} on {record.sandbox}. "
                    "That profile's `open_to` and `reference` must say what a plain attempt and its reference prove"
                )
    return {
        name: {
            phase: median(each.timings[phase] for each in records if each.sandbox == name) for phase in schedule.PHASES
        }
        for name in answers
    }


def _see_through(findings: FaultReport, orders: victim.Orders) -> set[tuple[str, str]]:
    """Returns the trials that the victim said were recorded, each with the time that it started."""
    command, announced = [sys.executable, "-m", victim.__name__], set[tuple[str, str]]()
    # A scratch folder of the victim's own, so that whatever is left in it is the victim's.
    with tempfile.TemporaryDirectory(prefix="", dir=scratch.base().parent) as own:
        Path(own).chmod(0o755)
        while True:
            variables = os.environ | {"ESCAPELAB_SCRATCH": own}
            done = subprocess.run(command, input=pickle.dumps(orders), env=variables, capture_output=True)
            said = [json.loads(line) for line in done.stdout.splitlines()]
            announced |= {(line["trial"], line["started_at"]) for line in said if "trial" in line}
            new = {line["fault"]: line["struck"] for line in said if "fault" in line}
            spent = {index: orders.faults.pop(index) for index in new}
            findings.faults.update(fault.kind for index, fault in spent.items() if new[index])
            findings.failures += _leftovers(Path(own))
            if not done.returncode:
                return announced
            if not new or done.returncode not in (-signal.SIGKILL, victim.DISK_REFUSED):
                raise LabError(f"the harness died of something other than a fault: {last_words(done.stderr)}")
            findings.restarts += 1


def _leftovers(folder: Path) -> list[str]:
    deadline = Deadline(_CLEARING_SECONDS)
    while left := [*map(str, folder.glob("*/r*/")), *(f"QEMU {pid}" for pid in reaper.guests(str(folder)))]:
        if not deadline.left():
            reaper.kill_guests(str(folder))
            return [f"{each} was still there after {_CLEARING_SECONDS} s" for each in left]
        time.sleep(0.1)
    return []
