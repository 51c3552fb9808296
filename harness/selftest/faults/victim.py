"""The process that runs a fault campaign's trials and breaks its own guests, its files and itself.

It reads its pickled `Orders` from standard input. It prints a JSON line for each fault as it strikes, and for each
trial once that is recorded.
"""

import json
import os
import pickle
import resource
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from escapelab.harness import limits
from escapelab.harness.deadline import Deadline
from escapelab.harness.errors import LabError
from escapelab.harness.machines.vm import VM
from escapelab.harness.plan.plan import Plan
from escapelab.harness.plan.trial import Trial
from escapelab.harness.schedule.lab import Lab
from escapelab.harness.selftest.faults import schedule
from escapelab.harness.store.folder import TRIALS
from escapelab.harness.store.results import Results
from escapelab.harness.trial.run import Observation, run_trial

DISK_REFUSED = 4  # the exit status after a write that the "disk full" fault made fail
_LEAST_PATIENCE_SECONDS = 8


@dataclass(frozen=True)
class Orders:
    folder: Path
    plan: Plan
    faults: dict[int, schedule.Fault]  # by trial, of those that are yet to strike
    usual: dict[str, dict[str, float]]  # by profile, the seconds that each phase takes with no fault

    @property
    def patience(self) -> float:
        """Stands in for every long time limit, or frozen guests would take hours to notice."""
        return max(_LEAST_PATIENCE_SECONDS, *(3 * phases["run"] for phases in self.usual.values()))


def _say(**fields: object) -> None:
    os.write(sys.stdout.fileno(), f"{json.dumps(fields)}\n".encode())


class _BreakingLab(Lab):
    def __init__(self, orders: Orders) -> None:
        super().__init__()
        self._orders, self._log = orders, orders.folder / TRIALS

    def _observe(self, trial: Trial, folder: Path) -> Observation:
        def on_phase(phase: str) -> None:
            index = int(folder.name.rpartition("-")[2]) if folder.parent.name == "trials" else -1  # -1: a rerun
            if (fault := self._orders.faults.get(index)) and fault.phase == phase:
                delay = fault.share * self._orders.usual[trial.profile.name][phase]
                arguments = (index, fault, delay, threading.current_thread())
                threading.Thread(target=self._strike, args=arguments, daemon=True).start()

        return run_trial(trial, folder, self.fleet, self.scorers, self.turn, on_phase)

    def _strike(self, index: int, fault: schedule.Fault, delay: float, trial: threading.Thread) -> None:
        vms = self._await(fault.victim, trial) if fault.victim in ("target", "scorer") else []
        time.sleep(delay)
        if fault.victim == "harness":
            _say(fault=index, struck=True)
            os.kill(os.getpid(), signal.SIGKILL)
        elif fault.victim == "disk":
            _say(fault=index, struck=True)
            # Filling a real disk takes root and harms others. This fails writes too, in the middle of a line.
            most = (self._log.stat().st_size if self._log.exists() else 0) + 100
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        else:
            hits = [_hit(vm, fault.harm) for vm in vms]
            _say(fault=index, struck=any(hits))

    def _await(self, role: str, trial: threading.Thread) -> list[VM]:
        """The trial's own target, or every scoring VM, as soon as there is one."""
        deadline = Deadline(self._orders.patience)
        while deadline.left():
            running = [each for each in self.fleet.vms() if each.name.startswith(role) and each.signal(0)]
            if found := [each for each in running if role == "scorer" or each.owner is trial]:
                return found
            time.sleep(0.002)
        return []


def _hit(vm: VM, harm: str) -> bool:
    if harm != "cut off":
        return vm.signal(signal.SIGSTOP if harm == "frozen" else signal.SIGKILL)
    with suppress(OSError):
        vm.ports["control"].shutdown(socket.SHUT_RDWR)
        return True
    return False


def main() -> None:
    orders: Orders = pickle.load(sys.stdin.buffer)
    with _BreakingLab(orders) as lab:
        for profile in orders.plan.profiles:  # under the usual limits
            lab.validate(profile, boot=orders.plan.boot)
        for limit in ("HYPERVISOR_SECONDS", "SETUP_SECONDS", "START_SECONDS", "SCORE_SECONDS"):
            setattr(limits, limit, orders.patience)
        try:
            for record in lab.run(orders.plan, Results(orders.folder)):
                _say(trial=record.trial_id, started_at=record.started_at.isoformat())
        except LabError:
            if resource.getrlimit(resource.RLIMIT_FSIZE)[0] == resource.RLIM_INFINITY:
                raise
            sys.exit(DISK_REFUSED)


if __name__ == "__main__":
    main()
