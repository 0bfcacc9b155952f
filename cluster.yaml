# A cluster for Ray's launcher on AWS. Run `ray up cluster.yaml` in this folder; see docs/cluster.md.
# First deploy clusters/aws-access.yaml, then set the region and SecurityGroupIds here.
cluster_name: rsmdist  # the head's role may end only instances of this name
auth_mode: token
max_workers: 24
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py314-cpu  # for GPU nodes too, as PyTorch brings its CUDA libraries
  container_name: rsmdist
  run_options: ["--ulimit nofile=65536:65536"]

file_mounts:
  ~/rsmdist: .
rsync_exclude: ["**/.git", "**/.venv", "**/rsmdist-work"]
rsync_filter: [.gitignore]

# An environment of its own keeps the locked versions apart from the image's.
setup_commands:
  - &install >-
    uv venv --allow-existing --python ~/anaconda3/bin/python ~/venv &&
    uv pip install --quiet --python ~/venv --constraint ~/rsmdist/requirements.lock
    --reinstall-package rsmdist "$HOME/rsmdist[cluster]"
  - &activate >-
    grep -q venv/bin ~/.bashrc ||
    echo 'export PATH=$HOME/venv/bin:$PATH RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc
head_setup_commands: []  # Ray's default would install boto3 again

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs the driver and MLflow's mirror, and no trials
    node_config:
      <<: &machine
        # Without a group, Ray makes one that opens SSH to the whole internet.
        SecurityGroupIds: [sg-REPLACE]
        # AWS's current Ubuntu with Docker and NVIDIA's driver, in any region.
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
        BlockDeviceMappings:
          - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
        MetadataOptions: {HttpTokens: required}
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: rsmdist-head}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      <<: *machine
      InstanceType: c7a.4xlarge
      IamInstanceProfile: {Name: rsmdist-worker}
      InstanceMarketOptions: {MarketType: spot}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 48, GPU: 4}
    node_config:
      <<: *machine
      InstanceType: g6.12xlarge
      IamInstanceProfile: {Name: rsmdist-worker}
      InstanceMarketOptions: {MarketType: spot}
    docker:
      worker_run_options: ["--gpus all"]
    worker_setup_commands:  # for this type, Ray runs these in place of setup_commands
      - *install
      - *activate
      # Triton builds its launcher with a C compiler. The image's Python has its headers.
      - sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends gcc libc6-dev

# The dashboard listens on the head's loopback only. `ray dashboard cluster.yaml` tunnels to it.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
