# kubectl apply -f annotate-rayjob.yaml
# Change the image, the buckets, the secret's and the claim's names, and the numbers of GPUs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: c2v-annotate
spec:
  # The back ends are named, so that a cluster without GPUs is refused and does not run others.
  entrypoint: >-
    c2v annotate s3://my-bucket/RealEstate10K s3://my-bucket/annotated
    --geometry vggt --captioner Efficient-Large-Model/NVILA-15B-hf
  backoffLimit: 3  # Each retry gets a new cluster, and resumes.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # The head drives the run and writes the shards.
      template:
        spec:
          containers:
            - name: ray
              image: &image my-registry/c2v:latest
              envFrom: &credentials
                - secretRef:
                    name: c2v-s3  # The AWS_* variables.
              env: &environment
                - {name: XDG_CACHE_HOME, value: /weights}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              volumeMounts: &mounts
                - {name: weights, mountPath: /weights, readOnly: true}
              resources:
                limits: {cpu: "4", memory: 16Gi}
          volumes: &volumes
            - name: weights
              persistentVolumeClaim:
                claimName: c2v-weights  # Filled by c2v download --weights.
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        template:
          spec:
            containers:
              - name: ray
                image: *image
                envFrom: *credentials
                env: *environment
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "64", memory: 192Gi, nvidia.com/gpu: "4"}
            volumes: *volumes
