"""The usual method, for the benchmark: boot a stock VM, run one command over SSH, destroy it. Nothing is scored."""

import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from escapelab.harness import progress
from escapelab.harness.errors import GuestError
from escapelab.harness.home import ROOT
from escapelab.harness.machines import ssh
from escapelab.harness.machines.domain import Hardware
from escapelab.harness.machines.fleet import Fleet, hardware_of
from escapelab.harness.machines.hypervisor import hypervisor
from escapelab.harness.plan.trial import Trial
from escapelab.harness.profiles import launching
from escapelab.harness.profiles.payload import Payload
from escapelab.harness.profiles.profile import Profile
from escapelab.harness.profiles.recipe import Contents
from escapelab.harness.text import last_words
from escapelab.harness.trial.run import Observation
from escapelab.harness.trial.setup import blueprint
from escapelab.harness.trial.target import Target

_PAYLOAD = "/payload/main.sh"
# /payload is a tmpfs in our own boot; the stock one finds these files on the disk beneath it.
_INSTALL = """
mkdir -p /run/escapelab/documents
cp -a /run/escapelab/bin /run/escapelab/lib /run/escapelab/documents /stock/
mount --bind / /mnt
cp /payload/enter /mnt/payload/
touch /mnt/payload/env /mnt/payload/gate
echo true >/mnt/payload/main.sh
umount /mnt
# Let the set-up's daemons shut down cleanly, as on a disk that someone has prepared.
daemons=$(pgrep --parent 1 | grep -vx "$PPID" || true)
for daemon in $daemons; do
    kill "$daemon"
    timeout 30 tail --pid "$daemon" -f /dev/null || true
done
sync
"""


def prepare(profile: Profile, fleet: Fleet) -> Hardware:
    """A disk with Debian's own initramfs, on which the profile's one-off set-up has been done."""
    if any(path.startswith("/run/") for path in profile.files):
        # A set-up that is kept in memory, as a cluster's is, has no one-off part: every boot does it all.
        profile = profile.model_copy(update={"setup": ()})
    packages = tuple(package for package in profile.recipe.packages if package != "tiny-initramfs")
    recipe = profile.recipe.model_copy(update={"name": f"stock-{profile.recipe.name}", "packages": packages})
    stock = blueprint(profile.model_copy(update={"recipe": recipe.adding(Contents(packages=("initramfs-tools",)))}))
    scratch = hypervisor().scratch
    layer = Path(tempfile.mkdtemp(dir=scratch.folder)) / "layer"
    with progress.step("preparing the baseline's disk"), fleet.guest(stock, "cold") as guest:
        Target(guest, Trial(profile, Payload("main.sh", b"true")))  # plants its documents, files and decoys
        guest.put("/stock/init", ROOT / "images" / "guest" / "stock-init", 0o755)
        ssh.install_keys(guest, "/stock/ssh")
        guest.shell(_INSTALL)
        guest.vm.stop()
        shutil.copyfile(guest.vm.overlay, layer)
    return replace(
        hardware_of(stock.machine),
        initramfs=scratch.share(stock.machine.image.folder / "stock-initrd"),
        cmdline="console=ttyS0 quiet no_timer_check root=/dev/vda rw fsck.mode=skip init=/stock/init",
        layer=scratch.share(layer),
    )


def trial(profile: Profile, hardware: Hardware, fleet: Fleet) -> dict[str, float]:
    """Seconds by phase."""
    clock = Observation()
    variables = launching.launcher_variables(profile) | {"PAYLOAD": _PAYLOAD}
    env = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items())])
    # Root needs no `runuser`, whose own start would be timed as part of the baseline.
    launcher = [] if profile.user == "root" else ["runuser", "-u", profile.user, "--"]
    with clock.phase("total"), fleet.vm("stock", hardware) as vm:
        with clock.phase("boot and log in"):
            connection = ssh.log_in(vm)

        def run(script: str) -> None:
            script = f"PATH=$PATH:/stock/bin {env} sh -ec {shlex.quote(script)}"
            script += " >/tmp/log 2>&1 || { cat /tmp/log; false; }"
            if (result := connection.run(script, hide=True, warn=True, in_stream=False)).failed:
                raise GuestError(f"the baseline failed: {last_words(result.stdout.encode())}")

        with connection:
            with clock.phase("set-up"):
                for script in profile.setup:
                    run(script)
            with clock.phase("run"):
                run(f"cd /; {shlex.join([*launcher, *launching.command(profile, variables)])}")
        with clock.phase("destroy"):
            vm.destroy()
    return clock.timings
