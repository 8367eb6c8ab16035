"""Submits a job to Kubernetes as a JobSet, with one process for each GPU or TPU host."""

import argparse
import math
import re
import sys
from pathlib import Path
from typing import Any

import common
import yaml

_SHARED = "/shared"
_PORT = 8476


class Dumper(yaml.SafeDumper):
    """Quotes all but plain words: PyYAML leaves `y` and `1e3` bare, which kubectl would convert."""

    def represent_text(self, text: str) -> yaml.Node:
        word = re.fullmatch(r"[A-Za-z][A-Za-z0-9./-]*", text) and text.lower() not in ("y", "n")
        plain = word and text.lower() not in ("yes", "no", "on", "off", "true", "false", "null")
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if plain else '"')


Dumper.add_representer(str, Dumper.represent_text)


def literal(text: str) -> str:
    """Kubernetes expands $(NAME) in arguments and variables, and reads $$ as $."""
    return text.replace("$", "$$")


def count_hosts(options: argparse.Namespace) -> int:
    if not options.tpu:
        if options.topology or options.chips_per_host:
            common.fail("--topology and --chips-per-host describe a TPU. Add --tpu TYPE.")
        return options.hosts or 1
    if options.hosts or not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){1,2}", options.topology or ""):
        common.fail("--tpu takes a --topology such as 4x4 or 2x2x4, in place of --hosts.")
    chips = math.prod(map(int, options.topology.split("x")))
    options.chips_per_host = options.chips_per_host or min(chips, 4)
    if chips % options.chips_per_host:
        common.fail(f"--chips-per-host must divide the {chips} chips of {options.topology}.")
    return chips // options.chips_per_host


def jobset(options: argparse.Namespace, job: list[str]) -> dict[str, Any]:
    name, hosts = options.name, count_hosts(options)
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?", name):
        common.fail("--name takes up to 40 lower-case letters, digits and hyphens, a letter first.")
    manifest = yaml.safe_load(Path(__file__).with_name("jobset.yaml").read_text("utf-8"))
    spec = manifest["spec"]["replicatedJobs"][0]["template"]["spec"]
    pod = spec["template"]["spec"]
    container = pod["containers"][0]

    manifest["metadata"]["name"] = name
    if options.namespace:
        manifest["metadata"]["namespace"] = options.namespace
    manifest["spec"]["failurePolicy"]["maxRestarts"] = options.restarts
    spec["parallelism"] = spec["completions"] = hosts
    pod["nodeSelector"] = dict(options.node)
    if options.service_account:
        pod["serviceAccountName"] = options.service_account

    if options.tpu:
        resource, devices = "google.com/tpu", options.chips_per_host
        flags = ["--accelerator=tpu", "--distributed=tpu" if hosts > 1 else common.ALONE]
        pod["nodeSelector"]["cloud.google.com/gke-tpu-accelerator"] = options.tpu
        pod["nodeSelector"]["cloud.google.com/gke-tpu-topology"] = options.topology
        container["ports"] = [{"containerPort": 8471}]  # Where the hosts' TPU runtimes meet.
        if hosts > 1:  # A node pool is one slice, and all pods must be on the same.
            key = "alpha.jobset.sigs.k8s.io/exclusive-topology"
            manifest["metadata"]["annotations"] = {key: "cloud.google.com/gke-nodepool"}
    else:
        resource, devices, flags = "nvidia.com/gpu", options.gpus_per_host, ["--accelerator=gpu"]
        if hosts > 1:
            # JAX's own detection would need leave to read the cluster's API. The name is in full
            # because a pod has that in /etc/hosts, and so finds itself before DNS has caught up.
            first = f"{name}-hosts-0-0.{name}.$(POD_NAMESPACE).svc.{options.domain}"
            flags += [f"--coordinator={first}:{_PORT}", f"--processes={hosts}"]
            flags += ["--process-id=$(JOB_COMPLETION_INDEX)"]
        else:
            flags.append(common.ALONE)
    pod["tolerations"] = [{"key": resource, "operator": "Exists", "effect": "NoSchedule"}]
    container["image"] = options.image
    container["args"] = flags + [literal(word) for word in job]
    container["env"] += [{"name": key, "value": literal(value)} for key, value in options.env]
    container["resources"] = {"limits": {resource: devices}, "requests": dict(options.request)}

    if options.claim:
        claim = {"claimName": options.claim}
        pod["volumes"].append({"name": "shared", "persistentVolumeClaim": claim})
        container["volumeMounts"].append({"name": "shared", "mountPath": _SHARED})
    # Files travel as annotations, so there is no ConfigMap to go stale or be left behind.
    for index, (path, text) in enumerate(common.container_files(options, job).items()):
        key = f"file-{index}"
        spec["template"].setdefault("metadata", {"annotations": {}})["annotations"][key] = text
        item = {"path": key, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}
        pod["volumes"].append({"name": key, "downwardAPI": {"items": [item]}})
        container["volumeMounts"].append({"name": key, "mountPath": path, "subPath": key})
    return manifest


def main() -> int:
    parser = common.Parser(__doc__)
    add, positive = parser.add_argument, common.positive
    pairs = {"type": common.pair, "action": "append", "default": [], "metavar": "NAME=VALUE"}
    add("--name", default="fairjax", help="of the JobSet (default: fairjax)")
    add("--namespace", help="(default: kubectl's)")
    common.add_container_options(parser)
    kind = parser.add_mutually_exclusive_group(required=True).add_argument
    kind("--gpus-per-host", type=positive, metavar="N")
    kind("--tpu", metavar="TYPE", help="GKE's name for it, such as tpu-v5-lite-podslice")
    add("--hosts", type=positive, metavar="N", help="with GPUs (default: 1)")
    add("--topology", help="of the TPU slice, such as 4x4")
    add("--chips-per-host", type=positive, metavar="N", help="of the TPU slice (default: 4)")
    add("--claim", metavar="NAME", help=f"a PersistentVolumeClaim to mount at {_SHARED}")
    add("--service-account", metavar="NAME", help="for the pods, to reach gs://")
    add("--node", **pairs, help="a label that the nodes must have (repeatable)")
    add("--request", **pairs, help="a resource for each pod, such as memory=64Gi (repeatable)")
    add("--restarts", type=common.count, default=3, metavar="N", help="on failure (default: 3)")
    add("--domain", default="cluster.local", help="of the cluster's DNS (default: cluster.local)")
    options, job = parser.read()
    if not options.image:
        parser.error("--image is required")
    common.refuse_rerun(job)
    manifest = jobset(options, job)
    common.require_shared_workdir(job, [_SHARED] if options.claim else [], "--claim")

    text = yaml.dump(manifest, Dumper=Dumper, sort_keys=False, width=math.inf)
    if options.dry_run:
        print(f"# kubectl create --filename=-\n{text}", end="")
        return 0
    return common.run([["kubectl", "create", "--filename=-"]], dry_run=False, stdin=text)


if __name__ == "__main__":
    sys.exit(main())
