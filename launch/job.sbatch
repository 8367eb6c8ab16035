#!/usr/bin/env bash
#SBATCH --job-name=fairjax
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Runs a command as a job's tasks, and requeues the job if they stop to save. slurm.py submits it:
#   sbatch --signal=TERM@120 [OPTIONS] job.sbatch REQUEUES SHARES COMMAND...
set -u
requeues=$1 shares=$2
shift 2

job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
  # One task's SLURM_JOB_ID is also the id of the whole array.
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  set -- "$@" "--task=$SLURM_ARRAY_TASK_ID/$shares"
fi

# Some versions of srun do not inherit this from sbatch.
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then
  export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
fi

# The job ends with this shell, which must therefore outlive tasks that are saving.
trap : TERM
# A site's defaults could kill the other tasks as soon as the first has saved.
srun --kill-on-bad-exit=0 --wait=0 "$@"
status=$?

# 75 means saved, and 143 that SIGTERM came during start-up. A job that is no longer running was
# cancelled, or Slurm is requeueing it already.
if ((status == 75 || status == 143)) && [[ $(squeue -h -j "$job" -o %T) == RUNNING ]]; then
  if ((${SLURM_RESTART_COUNT:-0} < requeues)); then
    echo "Requeueing job $job." >&2
    scontrol requeue "$job"
  else
    echo "Job $job has used its $requeues requeues. Submit it again to resume." >&2
  fi
fi
exit "$status"
