#!/bin/bash
# One sweep on a Ray cluster that lasts as long as the job. See docs/cluster.md.
#   sbatch [--mem=32G --gpus-per-node=2 ...] clusters/slurm.sh sweep.yaml [SETTING=VALUE ...]
#SBATCH --job-name=rsmdist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=4:00:00
#SBATCH --signal=B:TERM@60
set -euo pipefail

if [[ $# == 0 || -z ${SLURM_JOB_ID:-} ]]; then
    echo "Usage: sbatch [OPTION ...] clusters/slurm.sh sweep.yaml [SETTING=VALUE ...]" >&2
    exit 2
fi
if ! command -v rsmdist >/dev/null; then
    echo "rsmdist is not on the PATH. Activate its environment before sbatch." >&2
    exit 2
fi

# Some systems give a host's own name a loopback address.
ip=$({ getent ahostsv4 "$(hostname)" || true; hostname -I; } | awk '!/^127\./ && !n++ {print $1}')
export RAY_ADDRESS=$ip:$((20000 + SLURM_JOB_ID % 5000 * 2))  # jobs may share a node
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN

# Ray would take the whole machine, so it is told the job's share. Port 0 is any free one.
run_node() {
    local head=$1 host=${RAY_ADDRESS%:*} port=${RAY_ADDRESS#*:} folder options
    local cpus=$SLURM_CPUS_PER_TASK gpus=${SLURM_GPUS_ON_NODE:-0}
    local megabytes=$((${SLURM_MEM_PER_CPU:-0} * cpus + ${SLURM_MEM_PER_GPU:-0} * gpus))
    megabytes=${SLURM_MEM_PER_NODE:-$megabytes}
    folder=$(mktemp -d "${RAY_TMPDIR:-/tmp}/rsmdist-ray-XXXXXX") || return
    trap 'rm -rf "$folder"; exit 0' TERM  # if Ray itself fails, its logs stay
    options=(
        --block --temp-dir="$folder" --num-cpus="$cpus" --num-gpus="$gpus"
        --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
    )
    if ((megabytes)); then
        options+=(--memory=$((megabytes * 2**20 * 7 / 10)))
        options+=(--object-store-memory=$((megabytes * 2**20 / 5)))
    fi
    if [[ $SLURMD_NODENAME == "$head" ]]; then
        options+=(--head --node-ip-address="$host" --port="$port")
        options+=(--include-dashboard=false --ray-client-server-port=$((port + 1)))
    else
        options+=(--address="$RAY_ADDRESS")
        until (: <"/dev/tcp/$host/$port") 2>/dev/null; do sleep 1; done
    fi
    ulimit -Sn hard
    env -u RAY_ADDRESS RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 \
        ray start "${options[@]}" >"$folder/start.log" 2>&1
    echo "Ray ended on $SLURMD_NODENAME. Its logs are there, in $folder." >&2
    tail "$folder/start.log" >&2
}

# `ray stop`, which `ray symmetric-run` calls, would end the user's other jobs on these nodes too.
srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 \
    bash -c "$(declare -f run_node); run_node $SLURMD_NODENAME" &
trap 'scancel --signal=TERM "$SLURM_JOB_ID"; wait' EXIT

await_nodes='
import os, time, ray
ray.init()
while len(ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)
'
if ! said=$(timeout 300 python - <<<"$await_nodes" 2>&1); then
    printf '%s\nRay did not start on every node within five minutes.\n' "$said" >&2
    exit 1
fi

# A minute before the time limit, the sweep is stopped while its cluster is still up.
ulimit -Sn hard
rsmdist run "$@" &
sweep=$!
trap 'kill "$sweep"; wait "$sweep"; exit' TERM
wait "$sweep"
