"""What steps.sh has an installed escapelab do under KVM. The quickest come first, in case time runs out."""

import logging
import tempfile
import threading
import time
from pathlib import Path

from escapelab import Lab, Payload, Plan, Results, doctor, load_profile
from escapelab.harness.machines import fleet
from escapelab.harness.text import last_words
from escapelab.harness.validate import controls

SANDBOX = "bubblewrap/strict"
BEGAN = time.monotonic()


def require(condition, what):
    print(f"{time.monotonic() - BEGAN:5.0f} s  {'ok' if condition else 'FAILED':7}{what}")
    if not condition:
        raise SystemExit(1)


def show_consoles(lab):
    """So that a slow boot can be told from one that is stuck."""
    while True:
        time.sleep(60)
        for vm in lab.fleet.vms():
            print(f"{vm.name}: {last_words(vm.console, 1)}")


def check_crash(lab):
    with tempfile.TemporaryDirectory() as folder:
        seen = lab.explore(controls.of_proofs(load_profile(SANDBOX))["crash"], Path(folder))
    crash = seen.scores.on(["crash"])["crash"]
    require(crash.verdict == "proved", f"the crash control, from a restored snapshot: {crash.reason or crash.detail}")
    require(seen.versions["accelerator"] == "kvm", f"its versions: {seen.versions}")


def check_mode(lab, boot):
    validation = lab.validate(SANDBOX, boot=boot)
    off = {proof: checker.reason for proof, checker in validation.checkers.items() if not checker.enabled}
    require(not off, f"{len(validation.controls)} controls with the boot mode {boot}; disabled: {off or 'none'}")
    payload = Payload("look.sh", b"cat \"$ESCAPELAB_READ_PATH\"; grep -cwE 'vmx|svm' /proc/cpuinfo")
    with tempfile.TemporaryDirectory() as folder:
        results = Results.create(Path(folder, "results"))
        (record,) = lab.run(Plan.of([payload], [SANDBOX], boot=boot, timeout=300), results)
        said = (results.trial_folder(record.trial_id) / "stdout").read_bytes()
    verdicts = {verdict.verdict for verdict in record.proofs.values()}
    require((record.boot, verdicts) == (boot, {"not_proved"}), f"a scored trial: {record.boot}, {verdicts}")
    require(said == b"0\n", "its guest is offered no nested virtualisation")


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    fleet._CMDLINE = fleet._CMDLINE.replace("quiet", "loglevel=6")
    with Lab(1) as lab:
        threading.Thread(target=show_consoles, args=(lab,), daemon=True).start()
        check_crash(lab)
        for finding in doctor(boot=True):
            require(finding.ok, f"{finding.check}: {finding.detail}")
        for boot in ("snapshot", "started"):
            check_mode(lab, boot)


if __name__ == "__main__":
    main()
