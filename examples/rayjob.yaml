# A KubeRay job: kubectl apply -f examples/rayjob.yaml
# The image is your own, with chainforest installed. The secret holds the AWS_* variables.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: chainforest
spec:
  entrypoint: python -m chainforest run rbcc-paper --out s3://my-bucket/rbcc-paper
  shutdownAfterJobFinishes: true
  backoffLimit: 2 # a retried job does only what is missing
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # leave the head to the driver
      template:
        spec:
          containers:
            - name: head
              image: my-registry/chainforest:0.1.0
              envFrom:
                - secretRef:
                    name: s3-credentials
              resources:
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: my-registry/chainforest:0.1.0
                resources:
                  limits: { cpu: "8", memory: 32Gi, nvidia.com/gpu: "1" }
