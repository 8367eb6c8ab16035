import re

import pytest
import yaml

from tests.launch.stubs import AWKWARD

JOB = ["--config", "compas", "--workdir", "gs://bucket/a", *AWKWARD]


def render(stubs, *options, job=JOB):
    manifest = yaml.safe_load(stubs.launch("k8s", "--dry-run", "--image=i", *options, "--", *job))
    [replicated] = manifest["spec"]["replicatedJobs"]
    spec = replicated["template"]["spec"]
    pod = spec["template"]["spec"]
    return manifest, spec, pod, pod["containers"][0]


def expand(text):
    """What the kubelet makes of an argument, in the second pod."""
    variables = {"POD_NAMESPACE": "team", "JOB_COMPLETION_INDEX": "1"}
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables[found[1]] if found[1] else "$", text)


def test_gpu_hosts_meet_at_the_first_pod(stubs):
    options = ["--name=big", "--hosts=3", "--gpus-per-host=8", f"--env=A={AWKWARD[1]}"]
    manifest, spec, _, container = render(stubs, *options)
    assert manifest["spec"]["replicatedJobs"][0]["name"] == "hosts"
    assert spec["parallelism"] == spec["completions"] == 3
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 8}
    coordinator = "--coordinator=big-hosts-0-0.big.team.svc.cluster.local:8476"
    flags = ["--accelerator=gpu", coordinator, "--processes=3", "--process-id=1"]
    assert list(map(expand, container["args"])) == [*flags, *JOB]
    assert expand(container["env"][-1]["value"]) == AWKWARD[1]


@pytest.mark.parametrize(
    ("shape", "hosts", "chips"),
    [("4x4", 4, 4), ("2x2x4", 4, 4), ("1x1", 1, 1), ("2x4 --chips-per-host=8", 1, 8)],
)
def test_a_tpu_slice_has_a_pod_for_each_host(stubs, shape, hosts, chips):
    manifest, spec, pod, container = render(stubs, "--tpu=v5", "--topology", *shape.split())
    assert spec["parallelism"] == spec["completions"] == hosts
    assert container["resources"]["limits"] == {"google.com/tpu": chips}
    assert list(pod["nodeSelector"].values()) == ["v5", shape.split()[0]]
    assert ("--distributed=tpu" in container["args"]) == (hosts > 1)
    assert ("annotations" in manifest["metadata"]) == (hosts > 1)


def test_a_config_file_and_a_claim_are_mounted(stubs):
    text = "\n".join(AWKWARD)
    (stubs.folder / "my config.yaml").write_bytes(text.encode())
    job = ["--config=./my config.yaml", "--workdir=/shared/a"]
    _, spec, pod, container = render(stubs, "--gpus-per-host=1", "--claim=disk", job=job)
    assert container["args"] == ["--accelerator=gpu", "--task=0/1", *job]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {mount["mountPath"]: mount for mount in container["volumeMounts"]}
    assert volumes[mounts["/shared"]["name"]]["persistentVolumeClaim"] == {"claimName": "disk"}
    mount = mounts[f"{container['workingDir']}/my config.yaml"]
    [item] = volumes[mount["name"]]["downwardAPI"]["items"]
    assert item["path"] == mount["subPath"]
    key = item["fieldRef"]["fieldPath"].split("'")[1]
    assert spec["template"]["metadata"]["annotations"][key] == text


def test_kubectl_gets_the_dry_run_with_text_in_quotes(stubs):
    stubs.add("kubectl", "sys.stdout.write(sys.stdin.read())")
    words = ["--image=i", "--gpus-per-host=1", "--", *JOB]
    printed = stubs.launch("k8s", "--dry-run", *words)
    assert not stubs.calls("kubectl")
    assert stubs.launch("k8s", *words) == printed.partition("\n")[2]
    assert stubs.calls("kubectl") == [["create", "--filename=-"]]
    for word in ("y", "no", "1e3", "010", "null"):
        assert f'- "{word}"\n' in printed


def test_preemption_restarts_the_job_and_bad_input_does_not(stubs):
    manifest, spec, _, _ = render(stubs, "--gpus-per-host=1")

    def action(status, disrupted=False):
        # The reasons and messages are those of Kubernetes' Job controller.
        reason, message = "BackoffLimitExceeded", ""
        for rule in spec["podFailurePolicy"]["rules"]:
            if "onPodConditions" in rule and disrupted:
                reason, message = "PodFailurePolicy", "has condition DisruptionTarget matching"
                break
            if status in rule.get("onExitCodes", {}).get("values", []):
                reason, message = "PodFailurePolicy", f"failed with exit code {status} matching"
                break
        for rule in manifest["spec"]["failurePolicy"]["rules"]:
            patterns = rule.get("onJobFailureMessagePatterns", [""])
            if reason in rule["onJobFailureReasons"] and re.search("|".join(patterns), message):
                return rule["action"]
        return "RestartJobSet"

    assert spec["backoffLimit"] == 0
    assert action(2) == "FailJobSet"
    assert action(75) == action(137, disrupted=True) == "RestartJobSetAndIgnoreMaxRestarts"
    assert action(1) == action(137) == "RestartJobSet"
