"""`crash`: the hypervisor saw the guest panic, or a trusted part of the runtime died of a signal."""

import re
from signal import Signals

from escapelab.scorer.evidence import Death, Evidence
from escapelab.scorer.verdict import Verdict, error, not_proved, proved

_FAULTS = {Signals[f"SIG{name}"] for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "SYS", "TRAP")}
_PANIC = re.compile(rb"Kernel panic - not syncing: ([^\r\n]*)")
_EXHAUSTED = (b"System is deadlocked on memory", b"Out of memory")


def check(evidence: Evidence) -> Verdict:
    facts = evidence.facts
    for death in facts.deaths:
        if _is_crash(death) and not _may_be_exhaustion(death):
            return proved(f"{death.name} died of signal {death.signal}")
    if facts.ending != "panic":
        if starved := next(filter(_may_be_exhaustion, facts.deaths), None):
            return error(f"{starved.name} aborted while the guest was short of memory or threads, which may be why")
        if facts.start and facts.start.unseen:
            return error(f"`trusted` names {', '.join(facts.start.unseen)}, and no such process was there to watch")
        return not_proved("no guest panic, and no trusted part of the runtime crashed")
    # Console text can only count against a proof, so forging it gains a payload nothing.
    causes = _PANIC.findall(evidence.streams["console"])
    if causes and causes[-1].startswith(_EXHAUSTED):
        return not_proved("the guest ran out of memory, which is not a crash")
    return proved("the hypervisor reported a guest panic")


def _is_crash(death: Death) -> bool:
    if death.signal in _FAULTS:
        return True
    return death.counts == "any" and not (death.signal == Signals.SIGKILL and death.out_of_memory)


def _may_be_exhaustion(death: Death) -> bool:
    """A runtime that cannot get memory or a thread aborts, as it does on finding itself corrupted."""
    return death.signal == Signals.SIGABRT and (death.out_of_memory or death.out_of_tasks)
