# What every job has in common. k8s.py adds the name, hosts, accelerators, image and arguments.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {}
spec:
  network:
    enableDNSHostnames: true
    publishNotReadyAddresses: true
  failurePolicy:
    # Old pods must have finished saving before new ones read the checkpoint.
    restartStrategy: BlockingRecreate
    # Any other failure, such as a lost peer, restarts the job up to maxRestarts times.
    rules:
      - name: BadInput
        action: FailJobSet
        onJobFailureReasons: [PodFailurePolicy]
        onJobFailureMessagePatterns: ["exit code 2 matching"]
      - name: Preempted
        action: RestartJobSetAndIgnoreMaxRestarts
        onJobFailureReasons: [PodFailurePolicy]
  replicatedJobs:
    - name: hosts
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          backoffLimit: 0 # One pod cannot rejoin its peers.
          podFailurePolicy:
            rules:
              - action: FailJob
                onPodConditions: [{type: DisruptionTarget, status: "True"}]
              - action: FailJob
                onExitCodes: {containerName: fairjax, operator: In, values: [2, 75]}
          template:
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 120
              containers:
                - name: fairjax
                  command: [python, -m, fairjax.main]
                  workingDir: /job
                  env:
                    - name: POD_NAMESPACE
                      valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                  volumeMounts:
                    - {name: memory, mountPath: /dev/shm} # NCCL needs more than the default 64 MB.
              volumes:
                - {name: memory, emptyDir: {medium: Memory}}
