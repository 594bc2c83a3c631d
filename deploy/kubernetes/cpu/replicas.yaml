apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: poolhouse
spec:
  template:
    spec:
      containers:
        - name: poolhouse
          env:
            - {name: POOLHOUSE_DEVICE, value: cpu}
            # On a CPU, resident tensors count against the pod's memory.
            - {name: POOLHOUSE_MAX_RESIDENT_BYTES, value: 2GiB}
            # Or PoCL starts a thread for each of the node's cores.
            - name: POCL_MAX_PTHREAD_COUNT
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          resources:
            requests: {cpu: "4"}
