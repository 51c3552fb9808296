"""A pod on the node: making it, and following one of its containers."""

import glob
import json
import os
import select
import subprocess
import sys
import time
from contextlib import suppress

from escapelab.sandbox_families.kubernetes.guest.api import NODE, Api, Manifest, Refused, collection, path_of

_TASKS = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
_SUPERVISOR = "/payload/stdout"
_NO_IMAGE = ("ErrImage", "ImagePull", "InvalidImage")
_HOPELESS = (*_NO_IMAGE, "CreateContainer", "RunContainer", "CrashLoop")
_LONGEST_LIFE_SECONDS = 2**32
_PREPARING_SECONDS = 60  # for each init container
_WARNINGS = 6  # of one kind, before a pod is given up


class Unprepared(Exception):
    """An init container failed, or waits for something that the guest lacks."""

    def __init__(self, container: str, how: str) -> None:
        super().__init__(f"the init container {container} {how}")
        self.container = container


def created(api: Api, manifest: Manifest) -> Manifest:
    """It starts once, on the node. Its tokens last as long as a snapshot with the pod in it might be kept."""
    spec = manifest["spec"] | {"restartPolicy": "Never", "nodeName": NODE}
    admitted = api.create(manifest | {"spec": spec}, dry_run=True)["spec"]
    for volume in admitted.get("volumes", ()):
        for source in volume.get("projected", {}).get("sources") or ():
            source.get("serviceAccountToken", {})["expirationSeconds"] = _LONGEST_LIFE_SECONDS
    admitted.pop("overhead", None)  # which only admission may set
    return api.create(manifest | {"spec": admitted})


def task_of(pod: Manifest, container: str) -> str | None:
    """containerd's folder for a container, while it runs. It tells of a start or an end long before the API does."""
    wanted = {"io.kubernetes.cri.sandbox-uid": pod["metadata"]["uid"], "io.kubernetes.cri.container-name": container}
    for path in glob.glob(f"{_TASKS}/*/config.json"):
        with suppress(OSError, ValueError), open(path) as file:
            if wanted.items() <= json.load(file)["annotations"].items():
                return os.path.dirname(path)
    return None


def is_settled(pod: Manifest) -> bool:
    """Each of its containers is ready, or never will be."""
    statuses = pod["status"].get("containerStatuses", ())
    over = (each["ready"] or "terminated" in each["state"] or _obstacle(each) for each in statuses)
    return pod["status"]["phase"] == "Failed" or (bool(statuses) and all(over))


def _statuses(pod: Manifest) -> list[Manifest]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def missing_images(pod: Manifest) -> list[str]:
    return [each["image"] for each in _statuses(pod) if _obstacle(each, _NO_IMAGE)]


def why_not_ready(pod: Manifest) -> str | None:
    if any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ())):
        return None
    for each in _statuses(pod):
        ended = each["state"].get("terminated", {})
        if why := _obstacle(each) or ended.get("message") or (ended.get("exitCode") and f"status {ended['exitCode']}"):
            return f"its container {each['name']} failed: {why}"
    return f"it is {pod['status']['phase']}"


def _obstacle(status: Manifest, reasons: tuple[str, ...] = _HOPELESS) -> str | None:
    waiting = status["state"].get("waiting", {})
    return (waiting.get("message") or waiting["reason"]) if waiting.get("reason", "").startswith(reasons) else None


class Container:
    def __init__(self, api: Api, pod: Manifest, name: str) -> None:
        self._api, self._pod, self._name = api, pod, name
        self._logged, self._first_seen = 0, dict[str, float]()

    def _log(self, container: str) -> str:
        about = self._pod["metadata"]
        return f"/var/log/pods/{about['namespace']}_{about['name']}_{about['uid']}/{container}/0.log"

    def _check_preparation(self, status: Manifest) -> None:
        name, ended = status["name"], status["state"].get("terminated") or status["lastState"].get("terminated")
        if ended and ended["exitCode"]:
            with suppress(OSError, IndexError), open(self._log(name), errors="replace") as log:
                ended["message"] = log.readlines()[-1].split(" ", 3)[3]
            raise Unprepared(name, f"exited with status {ended['exitCode']}: {ended.get('message', '').strip()}")
        if obstacle := _obstacle(status):
            raise Unprepared(name, f"did not start: {obstacle}")
        (spec,) = (each for each in self._pod["spec"]["initContainers"] if each["name"] == name)
        is_awaited = "running" in status["state"] and not (spec.get("restartPolicy") and status.get("started"))
        if is_awaited and time.monotonic() - self._first_seen.setdefault(name, time.monotonic()) > _PREPARING_SECONDS:
            raise Unprepared(name, f"was not done in {_PREPARING_SECONDS} s")

    def _exit_status(self) -> int | None:
        found = self._api.call("GET", path_of(self._pod))["status"]
        (own,) = [each for each in found.get("containerStatuses", ()) if each["name"] == self._name] or [None]
        if own and (ended := own["state"].get("terminated")):
            print(ended.get("message", ""), end="", file=sys.stderr, flush=True)
            return int(ended["exitCode"])
        if own and (obstacle := _obstacle(own)):
            raise Refused(obstacle)
        for each in () if own and "running" in own["state"] else found.get("initContainerStatuses", ()):
            self._check_preparation(each)
        if found["phase"] == "Failed":
            raise Refused(found.get("message", "the pod failed before its container started"))
        return None

    def _check_warnings(self) -> None:
        events = collection({"kind": "Event", "metadata": self._pod["metadata"]})
        chosen = f"type=Warning,involvedObject.uid={self._pod['metadata']['uid']}"
        for each in self._api.items(f"{events}?fieldSelector={chosen}"):
            if each["reason"].startswith("Failed") and (each.get("count") or 0) >= _WARNINGS:
                raise Refused(each["message"])

    def await_start(self) -> str | None:
        """Its task's folder, or None if it has ended already."""
        looked = time.monotonic()
        while not (task := task_of(self._pod, self._name)) or not os.path.exists(f"{task}/init.pid"):
            time.sleep(0.25)
            if time.monotonic() > looked + 5:
                if self._exit_status() is not None:
                    return None
                self._check_warnings()
                looked = time.monotonic()
        return task

    def _relay_log(self) -> None:
        """Each line of it is a time, a stream, `F` if it ends a line of output, and the text."""
        with suppress(FileNotFoundError), open(self._log(self._name), "rb") as log:
            log.seek(self._logged)
            for line in (each for each in log if each.endswith(b"\n")):
                self._logged += len(line)
                _, stream, ending, text = line.split(b" ", 3)
                output = sys.stdout if stream == b"stdout" else sys.stderr
                output.buffer.write(text if ending == b"F" else text[:-1])
                output.flush()

    def _awaited_directly(self, task: str) -> bool:
        """True once it has ended, if its first process was seen to write straight to the supervisor."""
        with suppress(OSError, ValueError), open(f"{task}/init.pid") as file:
            process, pause = os.pidfd_open(pid := int(file.read())), 0.05
            while not os.path.samefile(f"/proc/{pid}/fd/1", _SUPERVISOR):
                self._relay_log()
                if select.select([process], [], [], pause := min(2 * pause, 1))[0]:
                    return False
            self._relay_log()
            return bool(select.select([process], [], []))
        return False

    def follow(self, task: str | None) -> int:
        """Relay its output until it ends, and give its exit status."""
        if task and self._awaited_directly(task):
            return 0  # the supervisor had its output, and saw how it ended. The API would take seconds to tell
        while (task and os.path.exists(task)) or (status := self._exit_status()) is None:
            self._relay_log()
            time.sleep(0.5)
        self._relay_log()
        return status

    def attach(self, *, terminal: bool) -> int:
        about = self._pod["metadata"]
        while self._api.call("GET", path_of(self._pod))["status"]["phase"] == "Pending":
            time.sleep(0.5)
        options = ["--namespace", about["namespace"], "--container", self._name, "--quiet", "--stdin"]
        subprocess.run(["kubectl", "attach", about["name"], *options, *["--tty"] * terminal])
        while (status := self._exit_status()) is None:
            time.sleep(0.5)
        return status
