# A cluster for Ray's launcher on AWS: `ray up cluster.yaml`. See docs/cluster.md.
# Set the region, and give each node type an IamInstanceProfile that can use your S3 bucket.
cluster_name: rsmdist
max_workers: 24
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver and MLflow's mirror, and no trials
    node_config:
      InstanceType: m7i.xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      InstanceType: c7a.4xlarge
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6.12xlarge
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

file_mounts:
  ~/rsmdist: .
  ~/.ray/auth_token: ~/.ray/auth_token  # made by `ray get-auth-token --generate`
rsync_exclude: ["**/.git", "**/.venv", "**/rsmdist-work"]
rsync_filter: [.gitignore]

setup_commands:
  - pip install --quiet uv && uv venv --allow-existing --seed --python 3.11 ~/venv
  - ~/venv/bin/pip install --quiet --constraint ~/rsmdist/requirements.lock "$HOME/rsmdist[cluster]"
  - >-
    grep -q RAY_AUTH_MODE ~/.bashrc ||
    echo 'export PATH=~/venv/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc

# The dashboard listens on the head's loopback only. `ray dashboard cluster.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token ray start --head --port=6379 --object-manager-port=8076
    --dashboard-host=127.0.0.1 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
