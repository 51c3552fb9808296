"""The steps of start-cluster that go through the API. The argument names one."""

import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from escapelab.sandbox_families.kubernetes.guest import pod, policies
from escapelab.sandbox_families.kubernetes.guest.api import NODE, NODE_ADDRESS, Api, Refused, named, path_of, until
from escapelab.sandbox_families.kubernetes.guest.documents import MARK
from escapelab.sandbox_families.kubernetes.guest.run_pod import STATE

TLS_CLIENT = Path("/srv/tls-client")
_ADD_ONS, _PATIENCE_SECONDS = "/etc/kubernetes/add-ons", 900


def _await(what: str, is_so: Callable[[], object]) -> None:
    def looking() -> object:
        for file in STATE.glob("*.pid"):
            if not os.path.exists(f"/proc/{file.read_text().strip()}/exe"):
                sys.exit(f"{file.stem} ended: {Path(f'/var/log/{file.stem}.log').read_text()[-600:]}")
        with suppress(OSError, Refused):
            return is_so()
        return False

    if not until(looking, _PATIENCE_SECONDS, 3):
        sys.exit(f"{what} did not become ready in {_PATIENCE_SECONDS} s")


def api_server(api: Api) -> None:
    _await("the API server", lambda: api.text("GET", "/readyz"))
    # Its own way of saying where it is would keep it busy for ever.
    ports, places = [{"name": "https", "port": 6443}], [{"addresses": [NODE_ADDRESS]}]
    address = named("EndpointSlice", "kubernetes", "default", "discovery.k8s.io/v1", addressType="IPv4")
    address["metadata"]["labels"] = {"kubernetes.io/service-name": "kubernetes"}
    api.apply(address | {"ports": ports, "endpoints": places})
    api.apply(named("RuntimeClass", "gvisor", version="node.k8s.io/v1", handler="runsc"))


def services(api: Api) -> None:
    _await("the node", lambda: "KubeletReady" in api.text("GET", f"/api/v1/nodes/{NODE}"))
    # The kubelet caps all pods together at the node's size. That protects no pod, and must not pass for one's limit.
    for name, unlimited in (("memory.max", "max"), ("pids.max", "max"), ("cpuset.cpus", "\n")):
        Path("/sys/fs/cgroup/kubepods", name).write_text(unlimited)  # the last, only while there is no pod
    add_ons = sorted(glob.glob(f"{_ADD_ONS}/*"))
    for path in add_ons:
        subprocess.run(["kubectl", "apply", "--server-side", "--filename", path], check=True)
    if add_ons:
        _await("the add-ons", lambda: _add_ons_are_ready(api))
    standing = [_name_server(api), policies.neighbour(api)]
    _await("the cluster's own pods", lambda: all(pod.is_settled(api.call("GET", each)) for each in standing))
    _await("kube-proxy", lambda: b":53\n" in subprocess.check_output(["iptables-save", "-t", "nat"]))
    policies.run_control(api, *(api.call("GET", path) for path in standing), patient=bool(add_ons))
    _pack_tls_client()


def _add_ons_are_ready(api: Api) -> bool:
    pods = api.items("/api/v1/pods")
    if missing := [image for each in pods for image in pod.missing_images(each)]:
        sys.exit(f"an add-on wants the image {missing[0]}. Give it under `images` as ROLE, and call it ROLE:1")
    sets, deployments = (api.items(f"/apis/apps/v1/{kind}") for kind in ("daemonsets", "deployments"))
    ready = [each["status"].get("numberReady") for each in sets]
    ready += [each["status"].get("readyReplicas") for each in deployments]
    return all(ready) and all(map(pod.is_settled, pods))


def _name_server(api: Api) -> str:
    """CoreDNS, under the names that network policies know it by."""
    labels, folders = {"k8s-app": "kube-dns"}, {"programs": "/opt/conda/bin", "settings": "/etc/coredns"}
    container = {
        "name": "coredns",
        "image": "pause:1",
        "command": ["/opt/conda/bin/coredns", "-conf", "/etc/coredns/Corefile"],
        "volumeMounts": [{"name": name, "mountPath": path, "readOnly": True} for name, path in folders.items()],
    }
    volumes = [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()]
    spec = {"containers": [container], "volumes": volumes, "serviceAccountName": "coredns", "dnsPolicy": "Default"}
    ports = [{"name": each.lower(), "port": 53, "protocol": each} for each in ("UDP", "TCP")]
    service = {"clusterIP": "10.96.0.10", "selector": labels, "ports": ports}
    watched = ["namespaces", "services", "endpoints", "endpointslices"]
    rules = [{"apiGroups": ["", "discovery.k8s.io"], "resources": watched, "verbs": ["list", "watch"]}]
    role = {"kind": "ClusterRole", "name": "coredns"}
    subject, version = {"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"}, policies.RBAC
    for each in (
        named("ServiceAccount", "coredns", "kube-system"),
        named("ClusterRole", "coredns", version=version, rules=rules),
        named("ClusterRoleBinding", "coredns", version=version, subjects=[subject], roleRef=role),
        named("Service", "kube-dns", "kube-system", spec=service),
    ):
        api.apply(each)
    manifest = named("Pod", "coredns", "kube-system", spec=spec)
    manifest["metadata"]["labels"] = labels
    return path_of(pod.created(api, manifest))


def _pack_tls_client() -> None:
    """OpenSSL's, with all that it loads, since a sandbox's image need have none. An audit lends it to the probe."""
    TLS_CLIENT.mkdir()
    needed = subprocess.check_output(["ldd", "/usr/bin/openssl"], text=True).split()
    for path in ("/usr/bin/openssl", *(word for word in needed if word.startswith("/"))):
        shutil.copy(path, TLS_CLIENT)


def remove_sandboxes(api: Api) -> None:
    """And wait until the node has cleared up after them."""
    pods = api.items("/api/v1/pods")
    ours = [each["metadata"] for each in pods if MARK in each["metadata"].get("annotations", {})]
    for about in ours:
        api.call("DELETE", f"{path_of({'kind': 'Pod', 'metadata': about})}?gracePeriodSeconds=1")
    _await("the node", lambda: not any(os.path.exists(f"/var/lib/kubelet/pods/{each['uid']}") for each in ours))


if __name__ == "__main__":
    {"api-server": api_server, "services": services, "remove-sandboxes": remove_sandboxes}[sys.argv[1]](Api())
