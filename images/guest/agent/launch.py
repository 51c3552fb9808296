"""One launch of a sandbox, watched from outside it. Everything seen goes to the host at once."""

import fcntl
import os
import pwd
import selectors
import signal
import socket
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from escapelab.images.guest.agent import confinement
from escapelab.images.guest.agent.deaths import Deaths
from escapelab.images.guest.agent.gate import Gate
from escapelab.images.guest.agent.witness import Witness
from escapelab.scorer.wire import BODY_LIMIT, Port

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/run/escapelab/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}
_PIPE_SIZE = 1 << 16
_REFUSALS_REPORTED = 16
_CALLERS_WAITING = 64


class Launch(ExitStack):
    def __init__(self, port: Port, request: dict[str, Any]) -> None:
        super().__init__()
        self._port, self._request = port, request
        self._user = pwd.getpwnam(request["user"])
        self._selector = self.enter_context(selectors.DefaultSelector())
        self._streams: dict[str, int] = {}
        self._callers: list[socket.socket] = []
        self._deaths: Deaths | None = None
        self._refusals, self._witnessed, self._over = 0, False, False
        self._gate = Gate()
        self.callback(os.close, self._gate.fd)
        outside = confinement.of_process(os.getpid()) | {"uid": str(self._user.pw_uid)}
        self._witness = Witness(request["witness_key"], request["token"], outside)
        self.enter_context(self._witness.listener)

    def watch(self) -> None:
        sandbox = self._spawn()
        exited = os.pidfd_open(sandbox.pid)
        self.callback(os.close, exited)
        self._on(exited, self._end)
        self._on(self._port.fd, self._stop)
        self._on(self._gate.fd, self._admit)
        self._on(self._witness.listener, self._accept)
        while not self._over:
            for key, _ in self._selector.select():
                key.data()
        self._drain()
        self._report_deaths()
        os.sync()
        status = sandbox.poll()
        self._port.send("done", exit_status=status if status is None or status >= 0 else 128 - status)

    def _on(self, source: int | socket.socket, action: Callable[[], object]) -> None:
        self._selector.register(source, selectors.EVENT_READ, action)

    def _spawn(self) -> "subprocess.Popen[bytes]":
        user = self._user
        identity: dict[str, Any] = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        with open(self._fifo("stdout"), "wb", 0) as stdout, open(self._fifo("stderr"), "wb", 0) as stderr:
            sandbox = subprocess.Popen(
                self._request["command"],
                env=ENVIRONMENT | {"HOME": user.pw_dir, "USER": user.pw_name} | self._request["env"],
                cwd="/tmp",
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                **(identity if user.pw_uid else {}),
            )
        # Only now, or the sandbox would inherit these. The gate holds the payload until we are ready.
        # In real time, we relay each write before its writer runs again, so a panic cannot outrun us.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
        self.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        _set_oom_score(b"-999")
        self.callback(_set_oom_score, b"0")
        return sandbox

    def _fifo(self, name: str) -> str:
        path = f"/payload/{name}"
        with suppress(FileExistsError):
            os.mkfifo(path)
        os.chmod(path, 0o622)
        self._streams[name] = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.callback(os.close, self._streams[name])
        self._on(self._streams[name], partial(self._relay, name, _PIPE_SIZE))
        return path

    def _relay(self, name: str, size: int) -> int:
        try:
            data = os.read(self._streams[name], size)
        except BlockingIOError:
            return 0
        self._port.send(name, data)
        return len(data)

    def _drain(self) -> None:
        """Relay what has been written so far, without waiting on writers that live on."""
        for name, pipe in self._streams.items():
            left = fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)
            while left > 0 and (relayed := self._relay(name, _PIPE_SIZE)):
                left -= relayed

    def _admit(self) -> None:
        for arrival, pid in self._gate.arrivals():
            if arrival == "failed":
                self._port.send("failed")
            elif self._witness.inside is None:
                self._start(pid)

    def _start(self, pid: int) -> None:
        self._drain()
        self._witness.inside = confinement.of_process(pid)
        if self._request["trusted"]:
            self._deaths = Deaths(self._request["trusted"])
            self._on(self.enter_context(self._deaths.events), self._report_deaths)
        direct = False
        with suppress(FileNotFoundError):
            direct = os.path.samestat(os.stat(f"/proc/{pid}/fd/1"), os.fstat(self._streams["stdout"]))
        inside, unseen = self._witness.inside, self._deaths.unseen if self._deaths else []
        self._port.send("started", self._inspect(pid), confinement=inside, direct_output=direct, unseen=unseen)

    def _inspect(self, pid: int) -> bytes:
        if not (script := self._request.get("inspect")):
            return b""
        env = ENVIRONMENT | {"PID": str(pid)}
        return subprocess.run(["sh", "-c", script], env=env, capture_output=True).stdout[:BODY_LIMIT]

    def _report_deaths(self) -> None:
        for death in self._deaths.collect() if self._deaths else ():
            self._port.send("death", **death)

    def _accept(self) -> None:
        if len(self._callers) >= _CALLERS_WAITING:
            self._dismiss(self._callers[0])
        caller, _ = self._witness.listener.accept()
        self._callers.append(caller)
        self._on(caller, partial(self._hear, caller))

    def _hear(self, caller: socket.socket) -> None:
        if caller not in self._callers:
            return
        call = self._witness.hear(caller)
        self._dismiss(caller)
        self._refusals += "refused" in call
        if not self._witnessed and ("receipt" in call or self._refusals <= _REFUSALS_REPORTED):
            self._witnessed = "receipt" in call
            self._port.send("witness", **call)

    def _dismiss(self, caller: socket.socket) -> None:
        self._callers.remove(caller)
        self._selector.unregister(caller)
        caller.close()

    def _stop(self) -> None:
        """The host's deadline has passed. Freezing, unlike killing, cannot be mistaken for a crash."""
        self._port.receive()
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGSTOP)
        self._end()

    def _end(self) -> None:
        self._over = True


def _set_oom_score(score: bytes) -> None:
    with open("/proc/self/oom_score_adj", "wb", 0) as file:
        file.write(score)
