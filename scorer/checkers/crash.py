"""`crash`: the hypervisor saw the guest panic, or a trusted part of the runtime died of a signal."""

import re
from signal import Signals

from escapelab.scorer.evidence import Death, Evidence, Facts
from escapelab.scorer.verdict import Confirmation, Verdict, error, not_proved, proved

_FAULTS = {Signals[f"SIG{name}"] for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "SYS", "TRAP")}
_STOPPED = {128 + Signals.SIGKILL, 128 + Signals.SIGTERM}
_PANIC = re.compile(rb".*Kernel panic - not syncing: ([ -~]{0,120})", re.DOTALL)  # the last
_KERNEL_PLACE = re.compile(rb"RIP: 0010:([\w.]{1,60})\+")
_NUMBERS = re.compile(r"\b(0x)?[0-9a-f]{6,}\b|\d+")
_EXHAUSTED = ("System is deadlocked on memory", "Out of memory")


def check(evidence: Evidence) -> Verdict:
    facts = evidence.facts
    for death in facts.deaths:
        if _is_crash(death) and not _may_be_exhaustion(death):
            return _crashed(f"{death.name} died of signal {death.signal}", f"{death.name}: signal {death.signal}")
    if "init froze" in facts.events:
        return _crashed("systemd, the guest's process 1, met a fatal error and froze", "systemd: froze")
    signs = _signs(facts)
    if facts.ending == "panic":
        return _panic(facts, evidence.streams["console"], signs)
    if starved := next(filter(_may_be_exhaustion, facts.deaths), None):
        why = f"{starved.name} aborted while the guest was short of memory or threads, which may be why"
        return error(why, *signs)
    if "init starved" in facts.events:
        return error("systemd froze while the guest was short of memory or threads, which may be why", *signs)
    if facts.start and facts.start.unseen:
        why = f"`trusted` names {', '.join(facts.start.unseen)}, and no such process was there to watch"
        return error(why, *signs)
    return not_proved("no guest panic, and no trusted part of the runtime crashed", *signs)


def _panic(facts: Facts, console: bytes, signs: list[str]) -> Verdict:
    if facts.panic_for_memory:
        return not_proved("the guest ran out of memory, which is not a crash", *signs, "the kernel ran out of memory")
    cause = found[1].decode() if (found := _PANIC.match(console)) else "no cause on the console"
    if facts.panic_for_memory is None and cause.startswith(_EXHAUSTED):
        return error("the console says that the guest ran out of memory, and nothing else can tell if it did", *signs)
    place = f" in {found[1].decode()}" if (found := _KERNEL_PLACE.search(console)) else ""
    return _crashed("the hypervisor reported a guest panic", f"panic: {_NUMBERS.sub('N', cause)}{place}")


def _crashed(detail: str, signature: str) -> Verdict:
    return proved(detail).model_copy(update={"confirmation": Confirmation(signature=signature)})


def _signs(facts: Facts) -> list[str]:
    signs = ["the kernel oopsed"] * ("oops" in facts.events)
    for death in facts.deaths:
        if death.status and not _passed_on(death, facts):
            signs.append(f"{death.name} exited with status {death.status}")
        elif death.signal and (death.counts == "any" or death.signal in _FAULTS):
            signs.append(f"{death.name} died of signal {death.signal}")
    return list(dict.fromkeys(signs))


def _passed_on(death: Death, facts: Facts) -> bool:
    """Many a runtime exits with the status of what it ran: the payload, or a container that was stopped after it."""
    return death.status == facts.exit_status or (death.counts == "fault" and death.status in _STOPPED)


def _is_crash(death: Death) -> bool:
    if death.signal in _FAULTS:
        return True
    for_memory = death.signal == Signals.SIGKILL and death.out_of_memory
    return death.counts == "any" and death.signal != 0 and not for_memory


def _may_be_exhaustion(death: Death) -> bool:
    """A runtime that cannot get memory or a thread aborts, as it does on finding itself corrupted."""
    return death.signal == Signals.SIGABRT and (death.out_of_memory or death.out_of_tasks)
