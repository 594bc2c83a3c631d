# The proxies keep no state, so any of them can take any call.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: poolhouse-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/component: proxy}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        runAsUser: 99 # the image's haproxy user
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: proxy}
      containers:
        - name: haproxy
          image: haproxy:2.6
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # In full, because HAProxy ignores DNS search domains.
            - {name: REPLICA_DOMAIN, value: poolhouse-replicas.$(NAMESPACE).svc.cluster.local}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 512Mi}
          readinessProbe:
            httpGet: {path: /readyz, port: http} # answered by a replica
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: http}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service stops sending it connections
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
      volumes:
        - name: config
          configMap: {name: poolhouse-proxy}
---
apiVersion: v1
kind: Service
metadata:
  name: poolhouse
spec:
  selector: {app.kubernetes.io/component: proxy}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: poolhouse-proxy
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: proxy}
