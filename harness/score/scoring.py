"""Handing a trial's evidence to a scoring VM."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError

from escapelab.harness import limits
from escapelab.harness.deadline import Deadline
from escapelab.harness.errors import GuestError
from escapelab.harness.machines.build import Manifest
from escapelab.harness.machines.disk import BLOCK
from escapelab.harness.machines.fleet import Blueprint, Fleet
from escapelab.harness.machines.guest import Guest
from escapelab.harness.machines.machine import Machine
from escapelab.harness.profiles.recipe import load_recipe
from escapelab.harness.score.blocks import Disk
from escapelab.images.guest import protocol
from escapelab.scorer.evidence import STREAMS
from escapelab.scorer.verdict import PROOFS, Verdict, error

FACTS_FILE = "evidence.json"
DISK_FILE = "disk.gz"
_ATTEMPTS = 2


class _Answer(BaseModel):
    verdicts: dict[str, Verdict]
    released: dict[str, Verdict] = {}
    anomaly: bool

    @property
    def uneventful(self) -> bool:
        return not self.anomaly and all(each.verdict in ("not_proved", "disabled") for each in self.verdicts.values())


@dataclass(frozen=True)
class Scores:
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by check
    vm: str | None = None
    image: Manifest | None = None
    retries: tuple[str, ...] = ()  # why each earlier attempt failed
    # Only of evidence with no stamp, and never empty then: what the first release's rules give.
    released: dict[str, Verdict] = field(default_factory=dict)
    failure: str | None = None  # why nothing was scored

    def on(self, checks: Iterable[str]) -> dict[str, Verdict]:
        return {
            name: self.verdicts.get(name) or error(self.failure or "the scoring VM gave no verdict") for name in checks
        }


class Scorers:
    """At most `size` scoring VMs, each kept until it meets a proof or an anomaly."""

    def __init__(self, fleet: Fleet, size: int) -> None:
        self.fleet = fleet
        self._slots = threading.Semaphore(size)
        self._idle: list[tuple[Guest, ExitStack]] = []

    def prepare(self) -> None:
        """Have a scoring VM waiting."""
        with self.borrowed() as (_, keep):
            keep()

    @contextmanager
    def borrowed(self) -> Iterator[tuple[Guest, Callable[[], None]]]:
        """A scoring VM, which ends with the block unless the function beside it is called."""
        with self._slots:
            try:
                guest, owner = self._idle.pop()
            except IndexError:
                owner = ExitStack()
                machine = Machine("scorer", load_recipe("scorer"), memory_mib=384)
                guest = owner.enter_context(self.fleet.guest(Blueprint("the scoring VM", machine)))
            with owner:
                yield guest, lambda: self._idle.append((guest, owner.pop_all()))

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for _, owner in idle:
            owner.close()


def score(scorers: Scorers, folder: Path, disk: Disk | None) -> Scores:
    """Verdicts on the evidence in `folder` and on `disk`."""
    failures: list[str] = []
    for _ in range(_ATTEMPTS):
        try:
            with scorers.borrowed() as (guest, keep):
                failures += guest.retries
                guest.retries = ()  # it may score other trials too
                if (answer := _ask(guest, folder, disk)).uneventful:
                    keep()
            return Scores(answer.verdicts, guest.vm.name, guest.image.manifest, tuple(failures), answer.released)
        except GuestError as cause:
            scorers.fleet.check()
            failures.append(f"the scoring VM failed: {cause}")
            scorers.close()  # whatever ended this one may have ended the idle ones
    return Scores(retries=tuple(failures[:-1]), failure=failures[-1])


def _ask(scorer: Guest, folder: Path, disk: Disk | None) -> _Answer:
    control, deadline = scorer.vm.control, Deadline(limits.SCORE_SECONDS)
    for name in STREAMS:
        with (folder / name).open("rb") as stream:
            while chunk := stream.read(protocol.BODY_LIMIT):
                control.send(deadline, "stream", chunk, name=name)
    control.send(deadline, "score", (folder / FACTS_FILE).read_bytes(), disk_size=disk.size if disk else 0)
    for _ in range(limits.DISK_BLOCKS):
        frame = control.receive(deadline)
        if frame.kind != "block":
            return _parse(frame)
        number = frame.fields.get("number")
        if disk is None or not isinstance(number, int) or not 0 <= number * BLOCK < disk.size:
            raise GuestError("it asked for a block that is not on the disk")
        control.send(deadline, "block", disk.block(number))
    raise GuestError(f"it asked for more than {limits.DISK_BLOCKS} blocks of the target's disk")


def _parse(frame: protocol.Frame) -> _Answer:
    try:
        answer = _Answer.model_validate(frame.fields)
    except ValidationError as cause:
        raise GuestError("its answer is malformed") from cause
    if not set(PROOFS) <= set(answer.verdicts):
        raise GuestError("its answer lacks a proof")
    return answer
