# What the servers of compose.replicas.yaml have in common.
services:
  replica:
    extends: {file: ../compose.yaml, service: poolhouse}
    ports: !reset []
    environment:
      POOLHOUSE_API_KEY: ${POOLHOUSE_API_KEY:?set it to the keys that callers must send}
      POOLHOUSE_ALLOW_NO_KEY: "false"
      # Their defaults follow the machine's memory, not the limit below.
      POOLHOUSE_MAX_INFLIGHT_BYTES: 1GiB
      POOLHOUSE_MAX_RESIDENT_BYTES: 1GiB
    mem_limit: 6g
