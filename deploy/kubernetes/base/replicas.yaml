# A StatefulSet, because a resident tensor's id names its pod, and HAProxy finds the pod by that name.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: poolhouse
spec:
  serviceName: poolhouse-replicas
  podManagementPolicy: Parallel
  minReadySeconds: 10 # lets HAProxy find a new pod before an update stops the next
  selector:
    matchLabels: {app.kubernetes.io/component: replica}
  template:
    metadata:
      labels: {app.kubernetes.io/component: replica}
    spec:
      enableServiceLinks: false # the Service named poolhouse would set POOLHOUSE_PORT=tcp://...
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 75 # the server drains for up to 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: replica}
      containers:
        - name: poolhouse
          image: poolhouse:0.1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: POOLHOUSE_API_KEY
              valueFrom:
                secretKeyRef: {name: poolhouse, key: api-key}
            - name: POOLHOUSE_REPLICA
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: POOLHOUSE_LOG_FORMAT, value: json}
            # Its default follows the node's memory, not the limit below.
            - {name: POOLHOUSE_MAX_INFLIGHT_BYTES, value: 2GiB}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/poolhouse}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: poolhouse-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true # HAProxy's own checks are quicker than DNS
  selector: {app.kubernetes.io/component: replica}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: poolhouse-replicas
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: replica}
