#!/usr/bin/env bash
# sbatch annotate.sbatch INPUT OUTPUT [options of c2v annotate]. Submit it again to resume.
#SBATCH --job-name=c2v-annotate
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=64
#SBATCH --mem=0
#SBATCH --time=24:00:00
# Two minutes before the time limit, c2v alone is told to save, while Ray still runs.
#SBATCH --signal=B:TERM@120
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex())')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# This script runs on the first node. The port follows the job, since nodes may be shared.
head=$(sinfo --noheader --nodes="$SLURMD_NODENAME" --format=%o)
port=$((20000 + SLURM_JOB_ID % 10000))
export RAY_ADDRESS=$head:$port

start=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}")
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
srun --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
  "${start[@]}" --head --port="$port" --include-dashboard=false &
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" \
    "${start[@]}" --address="$RAY_ADDRESS" &
fi

# Models are placed on the nodes that are there when the run starts.
has_all="import ray; ray.init(); exit(len(ray.nodes()) < $SLURM_JOB_NUM_NODES)"
until python -c "$has_all" 2>/dev/null; do
  ((SECONDS < 600)) || { echo "error: not every node joined Ray in ten minutes" >&2; exit 1; }
  sleep 5
done

# The back ends are named, so that a cluster without GPUs is refused and does not run others.
exec c2v annotate --geometry vggt --captioner Efficient-Large-Model/NVILA-15B-hf "$@"
