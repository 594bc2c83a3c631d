apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../haproxy
  - autoscaler.yaml
  - proxy.yaml
  - replicas.yaml
labels:
  - pairs: {app.kubernetes.io/name: poolhouse}
    includeSelectors: true
