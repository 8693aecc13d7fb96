# A job for KubeRay 1.5.1 or later: kubectl apply -f examples/rayjob.yaml
# Build the image from the Dockerfile. The secret holds the AWS_* variables.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: chainforest
spec:
  entrypoint: >-
    python -m chainforest run rbcc-paper --out s3://my-bucket/rbcc-paper
    --wait-for-workers 20m --allow-failures
  # Each retry builds a new cluster, and does only what is missing. With --allow-failures, a method
  # that fails is a row of the results and causes none.
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token # KubeRay makes the token and gives it to every pod
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 60
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # leave the head to the driver
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: my-registry/chainforest:0.1.0
              envFrom:
                - secretRef:
                    name: s3-credentials
              resources:
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: gpu # its nodes need NVIDIA's driver 580 or later
        replicas: 0
        minReplicas: 0
        maxReplicas: 4 # the run asks for as many as its plan can use
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: worker
                image: my-registry/chainforest:0.1.0
                resources:
                  limits: { cpu: "8", memory: 32Gi, nvidia.com/gpu: "1" }
