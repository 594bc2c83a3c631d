apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: poolhouse
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: poolhouse
          env:
            # Stop, rather than fall back to the CPU unnoticed.
            - {name: POOLHOUSE_DEVICE, value: gpu}
          resources:
            limits: {nvidia.com/gpu: 1}
