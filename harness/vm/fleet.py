"""Starting guests, cold or from a snapshot, and ending all of them at once."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from escapelab.harness import digests, progress
from escapelab.harness.config.choices import Boot
from escapelab.harness.errors import GuestError, LabError, Stopped
from escapelab.harness.home import cached, home
from escapelab.harness.imaging import kit
from escapelab.harness.imaging.build import Image
from escapelab.harness.vm import host
from escapelab.harness.vm.domain import Hardware
from escapelab.harness.vm.guest import Guest
from escapelab.harness.vm.hypervisor import hypervisor
from escapelab.harness.vm.machine import Machine

# A loaded host can stall the kernel's early timer test, which would then panic.
_CMDLINE = "console=ttyS0 quiet no_timer_check"


@dataclass(frozen=True)
class Blueprint:
    """How to bring a guest to the point where it is saved. Nothing in it may be secret."""

    label: str
    image: Image
    role: kit.Role
    memory_mib: int
    prepare: Callable[[Guest], None] = lambda _: None
    warm: Callable[[Guest], None] = lambda _: None  # only before a save
    inputs: str = ""  # a digest of whatever `prepare` and `warm` depend on


class Fleet:
    """The guests of one lab."""

    def __init__(self) -> None:
        self._machines: set[Machine] = set()
        self._lock = threading.Lock()
        self.stopped = False
        self.observers: list[Callable[[str, str], None]] = []  # told a guest's name and what befell it

    def stop(self) -> None:
        """Kill every guest and start no more. Work under way raises `Stopped`."""
        with self._lock:
            self.stopped = True
        for machine in self.machines():
            machine.kill()

    def machines(self) -> list[Machine]:
        with self._lock:
            return list(self._machines)

    def _tell(self, name: str, event: str) -> None:
        for observer in list(self.observers):
            with suppress(OSError):  # a log on a full disk must not keep a guest from being removed
                observer(name, event)

    def check(self) -> None:
        if self.stopped:
            raise Stopped

    @contextmanager
    def machine(self, role: str, hardware: Hardware, state: Path | None = None) -> Iterator[Machine]:
        machine = Machine(role, hardware, self._tell)
        with self._lock:
            self.check()
            self._machines.add(machine)
        try:
            machine.start(state)
            yield machine
        except LabError as cause:
            self.check()
            if isinstance(cause, GuestError):
                machine.kill()  # which lets the console drain
                cause.console = machine.console
            raise
        finally:
            machine.close()
            with self._lock:
                self._machines.discard(machine)

    @contextmanager
    def guest(self, blueprint: Blueprint, boot: Boot = "snapshot") -> Iterator[Guest]:
        """A prepared guest on a fresh overlay."""
        with self._cold(blueprint) if boot == "cold" else self._restored(blueprint) as guest:
            if blueprint.role == "target":
                guest.wake()
            yield guest

    @contextmanager
    def _cold(self, blueprint: Blueprint, *, saveable: bool = False) -> Iterator[Guest]:
        with self.machine(blueprint.role, replace(hardware_of(blueprint), saveable=saveable)) as machine:
            guest = Guest(machine, blueprint.image)
            guest.await_ready()
            blueprint.prepare(guest)
            yield guest

    @contextmanager
    def _restored(self, blueprint: Blueprint) -> Iterator[Guest]:
        snapshot, share = self.snapshot(blueprint), hypervisor().scratch.share
        hardware = replace(hardware_of(blueprint), layer=share(snapshot / "overlay"), memory=share(snapshot / "memory"))
        with self.machine(blueprint.role, hardware, snapshot / "state") as machine:
            guest = Guest(machine, blueprint.image)
            guest.notes = json.loads((snapshot / "notes.json").read_bytes())
            yield guest

    def snapshot(self, blueprint: Blueprint) -> Path:
        """The blueprint's snapshot, made now if the cache lacks it."""

        def save(folder: Path) -> None:
            with (
                progress.step(f"saving a snapshot of {blueprint.label}"),
                self._cold(blueprint, saveable=True) as guest,
            ):
                blueprint.warm(guest)
                (folder / "notes.json").write_text(json.dumps(guest.notes))
                guest.machine.save(folder)

        key = digests.of_json(
            blueprint.image.manifest.id,
            kit.kit_digest(blueprint.role),
            blueprint.memory_mib,
            blueprint.inputs,
            _CMDLINE,
            host.fingerprint(),
            hypervisor().versions,
        )
        return cached(home() / "snapshots" / f"{blueprint.image.manifest.recipe.name}-{key[:16]}", save)


def hardware_of(blueprint: Blueprint) -> Hardware:
    share, image = hypervisor().scratch.share, blueprint.image
    return Hardware(
        kernel=share(image.kernel),
        initramfs=share(kit.ensure_initramfs(image, blueprint.role)),
        cmdline=f"{_CMDLINE} service={kit.SERVICES[blueprint.role]}",
        disk=share(image.disk),
        memory_mib=blueprint.memory_mib,
    )
