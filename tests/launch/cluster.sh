#!/usr/bin/env bash
# Runs a Slurm of two nodes from the current folder, until it is killed. Start it as root, with:
#   unshare --net --uts --mount-proc --pid --fork --kill-child bash cluster.sh
# The daemons listen on every interface, which in their own namespace means only loopback.
set -eu
if (($$ != 1)); then
  echo "This changes the host name and /etc/hosts, so it runs only under unshare." >&2
  exit 2
fi

hostname control
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, getaddrinfo finds no IPv4 address.
echo "127.0.0.1 localhost control node1 node2" >hosts
mount --bind hosts /etc/hosts

# Slurm only needs a device file to count a GPU.
mknod gpu0 c 1 3
mknod gpu1 c 1 3
echo "Name=gpu File=$PWD/gpu[0-1]" >gres.conf
echo "CgroupPlugin=cgroup/v1" >cgroup.conf
mkdir state node1 node2
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=control
SlurmUser=root
# A requeued job waits until its credential has expired.
AuthInfo=socket=$PWD/munge.socket,cred_expire=20
StateSaveLocation=$PWD/state
SlurmctldPidFile=$PWD/control.pid
SlurmdSpoolDir=$PWD/%n
SlurmdPidFile=$PWD/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
MinJobAge=3600
# Site defaults that job.sbatch has to override.
KillOnBadExit=1
WaitTime=1
JobRequeue=0
GresTypes=gpu
NodeName=node1 Port=6821 CPUs=2 Gres=gpu:2
NodeName=node2 Port=6822 CPUs=2 Gres=gpu:2
PartitionName=test Nodes=ALL Default=YES State=UP
END

export SLURM_CONF=$PWD/slurm.conf
mungekey --keyfile=munge.key
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
  --pid-file="$PWD/munge.pid" --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmctld -D &
slurmd -D -N node1 &
slurmd -D -N node2 &
echo "Started."
wait
