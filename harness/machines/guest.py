"""Asking a guest's service to do things, while the guest is still trusted."""

import io
import secrets
import time
from collections.abc import Mapping
from pathlib import Path

from escapelab.harness import limits
from escapelab.harness.deadline import Deadline
from escapelab.harness.errors import GuestError
from escapelab.harness.machines.build import Image
from escapelab.harness.machines.vm import VM
from escapelab.harness.text import last_words, printable
from escapelab.images.guest import protocol


class Guest:
    def __init__(self, vm: VM, image: Image) -> None:
        self.vm, self.image = vm, image
        self.notes: dict[str, str] = {}  # what set-up learnt, such as versions; a snapshot keeps them
        self.retries: tuple[str, ...] = ()  # why each earlier try to restore it failed

    def await_ready(self) -> None:
        try:
            self.vm.control.receive(Deadline(limits.BOOT_SECONDS))
        except GuestError as cause:
            raise GuestError(f"the guest did not boot: {cause}. Console: {last_words(self.vm.console)}") from cause

    def request(self, deadline: Deadline, kind: str, body: bytes = b"", /, **fields: object) -> protocol.Frame:
        self.vm.control.send(deadline, kind, body, **fields)
        answer = self.vm.control.receive(deadline)
        if answer.kind != "ok":
            raise GuestError(f"the guest refused `{kind}`: {printable(str(answer.fields.get('reason')))[:500]}")
        return answer

    def wake(self) -> None:
        self.request(Deadline(limits.HYPERVISOR_SECONDS), "wake", secrets.token_bytes(64), time=time.time())

    def put(self, path: str, content: bytes | Path, mode: int = 0o644) -> None:
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
            offset = 0
            while (chunk := source.read(protocol.BODY_LIMIT)) or not offset:
                self.request(Deadline(limits.HYPERVISOR_SECONDS), "put", chunk, path=path, offset=offset, mode=mode)
                offset += protocol.BODY_LIMIT

    def shell(self, script: str, env: Mapping[str, str] = {}, purpose: str = "set-up", seconds: float = 0) -> bytes:
        """Run a script as root, outside any sandbox, under `sh -e`. Returns the end of its output."""
        answer = self.request(Deadline(seconds or limits.SETUP_SECONDS), "shell", script.encode(), env=dict(env))
        if answer.fields.get("status") != 0:
            raise GuestError(f"{purpose} failed in the guest: {last_words(answer.body)}")
        return answer.body
