# One sweep on an autoscaling cluster of its own, for KubeRay 1.5.1 or later. See docs/cluster.md.
# Set the image and the claim, then: kubectl apply -f clusters/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: rsmdist
spec:
  entrypoint: rsmdist run /shared/sweep.yaml --workdir /shared/work
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # after a lost head, a new cluster continues the sweep
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}  # it runs the driver and MLflow's mirror, and no trials
      template:
        spec:
          restartPolicy: Never
          volumes: &volumes
            - name: shared
              persistentVolumeClaim: {claimName: rsmdist}  # ReadWriteMany, writable by user 1000
          containers:
            - name: ray
              image: &image registry.example.org/rsmdist:latest  # built from clusters/Dockerfile
              volumeMounts: &mounts
                - {name: shared, mountPath: /shared}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 20
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            volumes: *volumes
            containers:
              - name: ray
                image: *image
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "8", memory: 16Gi}
      - groupName: gpu  # remove this group where there are no GPUs
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            volumes: *volumes
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: *image
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "6", memory: 24Gi, nvidia.com/gpu: "1"}
