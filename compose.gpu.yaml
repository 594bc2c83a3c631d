# Adds NVIDIA GPUs: docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  poolhouse:
    environment:
      POOLHOUSE_DEVICE: gpu # stop, rather than fall back to the CPU unnoticed
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
