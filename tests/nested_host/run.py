"""Run the KVM path, and the Dockerfile's image, inside a guest of our own. No test runs this: it is too slow.

The guest has no network card, so buildah builds the Dockerfile out here. The guest gets the image and our built images
on its disk. Even an emulated guest offers KVM, so this needs none. Run it as root.
"""

import argparse
import logging
import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from escapelab import GuestError, load_profile
from escapelab.harness import limits, tools
from escapelab.harness.deadline import Deadline
from escapelab.harness.machines.build import Image, ensure_image
from escapelab.harness.machines.fleet import Blueprint, Fleet
from escapelab.harness.machines.kit import ensure_initramfs
from escapelab.harness.machines.machine import Machine
from escapelab.harness.profiles.recipe import load_recipe
from escapelab.harness.text import printable

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
STEPS = ("kvm", "docker")
KIT_GIB = 12  # sparse
SILENCE_SECONDS = 180


@dataclass(frozen=True)
class MachineWithKit(Machine):
    """Its disk goes on past its root file system, with a second one that holds what the steps need."""

    folder: Path = Path()

    @property
    def image(self):
        return Image(self.folder, ensure_image(self.recipe).manifest)


def build(kit, base):
    """Leaves the Dockerfile's image in `kit`, both as an archive and unpacked."""
    store = kit.with_name("buildah")
    buildah = ["buildah", f"--root={store}/root", f"--runroot={store}/run", "--storage-driver=vfs"]
    options = ["--isolation=chroot", "--format=docker", "--tag=escapelab", *([f"--from={base}"] if base else [])]
    shutil.rmtree(kit, ignore_errors=True)
    (kit / "root").mkdir(parents=True)
    try:
        subprocess.run([*buildah, "build", *options, CHECKOUT], check=True)
        container = subprocess.check_output([*buildah, "from", "escapelab"], text=True).strip()
        root = subprocess.check_output([*buildah, "mount", container], text=True).strip()
        subprocess.run(["cp", "--archive", "--link", f"{root}/.", kit / "root"], check=True)
        subprocess.run([*buildah, "push", "escapelab", f"docker-archive:{kit}/partial.tar:escapelab"], check=True)
        (kit / "partial.tar").rename(kit / "image.tar")
    finally:
        shutil.rmtree(store, ignore_errors=True)


def pack(kit, machine):
    """Make the machine's disk, and return the offset of the kit on it."""
    for stale in (kit / "cache", machine.folder):
        shutil.rmtree(stale, ignore_errors=True)
    for name, role in (("base", "target"), ("scorer", "scorer")):
        image = ensure_image(load_recipe(name))
        for entry in (image.folder, ensure_initramfs(image, role).parent):
            (copy := kit / "cache/home" / entry.parent.name).mkdir(parents=True, exist_ok=True)
            tools.run("cp", "--recursive", "--sparse=always", entry, copy)
    for file in (HERE / "steps.sh", CHECKOUT / "sandbox_families/docker/start-docker"):
        shutil.copy(file, kit)
    for name in ("under_kvm.py", "sitecustomize.py"):  # in the one folder that both steps see
        shutil.copy(HERE / name, kit / "cache")
    tools.run("cp", "--recursive", "--sparse=always", ensure_image(machine.recipe).folder, machine.folder)
    offset = (disk := machine.image.disk).stat().st_size
    os.truncate(disk, offset + KIT_GIB * limits.GIB)
    options = ["-q", "-F", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-E", f"offset={offset},nodiscard"]
    tools.run("mke2fs", *options, "-d", kit, disk, f"{KIT_GIB}G")
    return offset


def follow(guest, step, deadline):
    """Print a step's output as it comes. Returns how it ended."""
    guest.shell(
        f"rm -f /run/status; : >/run/log; (set +e; sh /kit/steps.sh {step}; echo $? >/run/status) >/run/log 2>&1 &"
    )
    shown = 0
    while deadline.left():
        time.sleep(10)
        news = f'echo "$(cat /run/status 2>/dev/null)"; tail -c +{shown + 1} /run/log | head -c 100000'
        status, _, output = guest.shell(news, seconds=SILENCE_SECONDS).partition(b"\n")
        shown += len(output)
        print(printable(output, keep="\n"), end="", flush=True)
        if status:
            return "FAILED" if int(status) else "passed"
    return "ran out of time"


def take(step, machine, offset, deadline):
    """In a guest of its own, and in another if that is lost: KVM on an emulated CPU can freeze its host."""
    for _ in range(limits.TRIES):
        if not deadline.left():
            return "ran out of time"
        try:
            with Fleet().guest(Blueprint("a host", machine), "cold") as guest:
                guest.shell(f"modprobe loop; mkdir /kit; mount -o loop,offset={offset} /dev/vda /kit")
                mirror = shlex.quote(os.getenv("ESCAPELAB_MIRROR", ""))  # a part of an image's name
                guest.put("/kit/mirror", f"export ESCAPELAB_MIRROR={mirror}".encode())
                return follow(guest, step, deadline)
        except GuestError as cause:
            print(f"{step}: its host was lost: {cause}", flush=True)
    return "FAILED"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for 5 GiB of work. An image that is already built there is used")
    parser.add_argument("--base", help="an image in place of the Dockerfile's FROM, such as oci-archive:debian.tar")
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS, help="with none, only build the image")
    parser.add_argument("--minutes", type=float, default=180, help="for all the steps")
    options = parser.parse_args()
    if os.geteuid() or not shutil.which("buildah"):
        parser.error("this needs root, and buildah: apt-get install buildah")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    os.umask(0o022)  # QEMU's user in the guest must get through the kit's folders
    folder = options.folder.resolve()
    if not (folder / "kit/image.tar").exists():
        build(folder / "kit", options.base)
    if not options.steps:
        return 0
    recipe = load_profile("docker/default").recipe
    machine = MachineWithKit("target", recipe, memory_mib=4096, nested_kvm=True, folder=folder / "machine")
    offset, deadline = pack(folder / "kit", machine), Deadline(60 * options.minutes)
    outcomes = {step: take(step, machine, offset, deadline) for step in options.steps}
    for step, outcome in outcomes.items():
        print(f"{step}: {outcome}")
    return int(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    sys.exit(main())
