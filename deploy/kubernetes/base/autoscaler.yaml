apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: poolhouse
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: poolhouse}
  minReplicas: 2
  maxReplicas: 8 # haproxy.cfg has a line for each
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleDown: # slowly: a pod takes its resident tensors with it
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
