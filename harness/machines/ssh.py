"""SSH on a guest's second virtio port, for workbenches. Keys are this installation's, and pinned."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, cast

import fabric
import paramiko

from escapelab.harness import limits
from escapelab.harness.errors import GuestError
from escapelab.harness.home import cached, home
from escapelab.harness.machines.guest import Guest
from escapelab.harness.machines.vm import VM

GUEST_KEYS = "/run/escapelab/ssh"
_BROKEN = (paramiko.SSHException, paramiko.SFTPError, OSError, EOFError, UnicodeDecodeError)
_NUDGE_SECONDS = 0.5
_POLL_SECONDS = 0.2
_LINGER_SECONDS = 3  # for the last output of a command that has exited, while its children hold the pipes
_SLOWEST = 128 * limits.KIB  # a second; a command with much output exits while some is still queued


def _generate(folder: Path) -> None:
    os.chmod(folder, 0o700)
    for name in ("client", "server"):
        paramiko.ECDSAKey.generate().write_private_key_file(str(folder / name))


def _key_file(name: str) -> Path:
    return cached(home() / "keys" / "target", _generate) / name


def _key(name: str) -> paramiko.PKey:
    return paramiko.ECDSAKey.from_private_key_file(str(_key_file(name)))


def install_keys(guest: Guest, folder: str = GUEST_KEYS) -> None:
    client = _key("client")
    guest.put(f"{folder}/host_key", _key_file("server"), 0o600)
    guest.put(f"{folder}/authorized_keys", f"{client.get_name()} {client.get_base64()}\n".encode(), 0o600)


def serve(guest: Guest) -> fabric.Connection:
    """Start the guest's SSH server and log in as root. The port carries one connection in a guest's life."""
    install_keys(guest)
    guest.shell("ssh-serve")
    return log_in(guest.vm)


class _BoundedPort:
    """paramiko believes a packet's stated length, and buffers output that overruns a channel's window."""

    def __init__(self, port: socket.socket) -> None:
        self._port = port
        self.transport: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)

    def recv(self, size: int) -> bytes:
        channels = self.transport._channels.values() if self.transport else ()
        unread = max((len(each.in_buffer) + len(each.in_stderr_buffer) for each in channels), default=0)
        if size + unread > limits.SSH_UNREAD_BYTES:
            raise EOFError
        return self._port.recv(size)


def log_in(vm: VM) -> fabric.Connection:
    server, wait, port = _key("server"), limits.BOOT_SECONDS, _BoundedPort(vm.ports["ssh"])
    connection = fabric.Connection(
        "guest",
        user="root",
        config=fabric.Config(lazy=True),  # the user's own SSH settings have no say
        connect_kwargs={
            "sock": port,
            "pkey": _key("client"),
            "allow_agent": False,
            "look_for_keys": False,
            "banner_timeout": wait,
            "auth_timeout": wait,
        },
    )
    connection.client.set_missing_host_key_policy(paramiko.RejectPolicy())
    connection.client.get_host_keys().add("guest", server.get_name(), server)
    try:
        connection.open()
    except _BROKEN as cause:
        raise GuestError(f"could not log in to the guest over SSH: {cause}") from cause
    port.transport = connection.transport
    # Once in some hundreds of commands, sshd on a virtio port sleeps on a request until more input comes.
    connection.transport.set_keepalive(_NUDGE_SECONDS)
    return connection


class Reply(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


class Remote:
    """Root's shell in a guest that may be hostile. Threads may share it. A lost guest is a GuestError."""

    def __init__(self, guest: Guest) -> None:
        self._vm = guest.vm
        self._connection = serve(guest)
        self._transport: paramiko.Transport = self._connection.transport
        self._loss = "it is gone, or its SSH server is"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """paramiko waits for a frozen guest for ever. Killing the guest makes its calls return."""

        def give_up() -> None:
            self._loss = f"it did not answer within {seconds:g} s"
            self._vm.kill()

        watchdog = threading.Timer(seconds, give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()

    def _lost(self) -> GuestError:
        return GuestError(f"the guest was lost: {'its kernel panicked' if self._vm.panicked else self._loss}")

    def _start(self, command: str) -> paramiko.Channel:
        try:
            if self._vm.panicked:
                raise EOFError
            channel = self._transport.open_session()
            channel.exec_command(command)
        except _BROKEN as cause:
            raise self._lost() from cause
        return channel

    def follow(self, command: str) -> IO[bytes]:
        """Start a command, and give its standard output as it comes."""
        return cast(IO[bytes], self._start(command).makefile("rb"))

    def open_files(self) -> None:
        """After this, `create` starts no program in the guest."""
        try:
            self._files: paramiko.SFTPClient = self._connection.sftp()
        except _BROKEN as cause:
            raise self._lost() from cause

    def create(self, path: str, content: bytes) -> None:
        """The file appears whole, and is never written through a link that was left in its place."""
        partial = f"{path}.{uuid.uuid4().hex}"
        try:
            with self._files.open(partial, "wx") as file:
                file.write(content)
            self._files.posix_rename(partial, path)
        except _BROKEN as cause:
            raise GuestError(f"could not write {path} in the guest: {cause}") from cause

    def run(self, script: bytes, stdin: bytes, most: int, *, may_detach: bool = False) -> Reply:
        """Run a script to its end, or until a stream is longer than `most` bytes."""
        # The script goes ahead of its input, since an SSH request holds far less than a command line can.
        with self._start(f'eval "$(head -c {len(script)})"') as channel:
            threading.Thread(target=_feed, args=(channel, script + stdin), name="ssh-input", daemon=True).start()
            stdout, stderr = bytearray(), bytearray()
            running, arrivals = time.monotonic(), threading.Event()
            # Not `channel.fileno()`: output that arrives while its pipe is being closed ends the whole connection.
            for buffer in (channel.in_buffer, channel.in_stderr_buffer):
                buffer.set_event(arrivals)
            while max(len(stdout), len(stderr)) <= most:
                exited, drained = channel.exit_status_ready(), channel.eof_received or channel.closed
                if channel.recv_ready():
                    stdout += channel.recv(limits.MIB)
                elif channel.recv_stderr_ready():
                    stderr += channel.recv_stderr(limits.MIB)
                elif self._vm.panicked:
                    raise self._lost()
                elif exited and drained:
                    break
                elif drained:
                    channel.status_event.wait(_POLL_SECONDS)
                else:
                    arrivals.wait(_POLL_SECONDS)
                if not exited:
                    running = time.monotonic()
                elif (
                    may_detach and time.monotonic() - running > _LINGER_SECONDS + (len(stdout) + len(stderr)) / _SLOWEST
                ):
                    break
            # A connection that drops closes its channels too, with their output cut short.
            if channel.closed and not channel.eof_received:
                raise self._lost()
            return Reply(channel.exit_status % 256, bytes(stdout[: most + 1]), bytes(stderr[: most + 1]))


def _feed(channel: paramiko.Channel, data: bytes) -> None:
    with suppress(*_BROKEN):  # a command need not read its input
        for start in range(0, len(data), limits.MIB):  # `sendall` copies what is left after every packet
            channel.sendall(data[start : start + limits.MIB])
        channel.shutdown_write()
