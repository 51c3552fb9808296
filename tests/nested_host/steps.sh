#!/bin/sh
# steps.sh kvm|docker: as root in the guest that run.py boots, which has its kit at /kit.
set -eu
[ -d /run/escapelab ] || { echo "this runs only in the guest that run.py boots" >&2; exit 2; }
[ "$(ls /sys/class/net)" = lo ] || { echo "this guest has a network card" >&2; exit 2; }
# shellcheck disable=SC1091
. /kit/mirror
modprobe kvm_amd || modprobe kvm_intel
chmod 660 /dev/kvm
export ESCAPELAB_ACCELERATOR=kvm

# In the image's unpacked root, which spares the minutes that Docker takes to load it. Process 1 is no init there.
kvm() {
    root=/kit/root
    mkdir -p $root/cache
    for shared in dev sys; do mount --rbind /$shared $root/$shared; done
    mount --bind /kit/cache $root/cache
    chroot $root chgrp libvirt-qemu /dev/kvm
    export ESCAPELAB_HOME=/cache/home ESCAPELAB_SCRATCH=/cache PYTHONPATH=/cache
    unshare --pid --fork --mount-proc=$root/proc chroot $root /opt/escapelab/.venv/bin/python -u /cache/under_kvm.py
}

# A default container with limits. The device's group is a number that the image does not know, as a real host's is.
in_docker() {
    chgrp 4242 /dev/kvm
    mkdir -p /kit/docker /var/lib/docker /srv
    mount --bind /kit/docker /var/lib/docker
    touch /srv/image.ready
    sh /kit/start-docker
    docker load --input /kit/image.tar
    docker run --rm --network none --device /dev/kvm --memory 3g --volume /kit/cache:/cache \
        --env ESCAPELAB_ACCELERATOR --env ESCAPELAB_MIRROR --env PYTHONPATH=/cache escapelab doctor --boot
}

case $1 in
kvm) kvm ;;
docker) in_docker ;;
esac
