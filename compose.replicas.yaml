# Three servers behind HAProxy: POOLHOUSE_API_KEY=... docker compose -f compose.replicas.yaml up
name: poolhouse-replicas

services:
  proxy:
    image: haproxy:2.6
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    environment:
      REPLICA_DOMAIN: poolhouse.internal
    volumes:
      - ./deploy/haproxy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    depends_on: [poolhouse-0, poolhouse-1, poolhouse-2]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 75s

  poolhouse-0:
    extends: {file: deploy/compose-replica.yaml, service: replica}
    hostname: poolhouse-0
    networks: {default: {aliases: [poolhouse-0.poolhouse.internal]}}
  poolhouse-1:
    extends: {file: deploy/compose-replica.yaml, service: replica}
    hostname: poolhouse-1
    networks: {default: {aliases: [poolhouse-1.poolhouse.internal]}}
  poolhouse-2:
    extends: {file: deploy/compose-replica.yaml, service: replica}
    hostname: poolhouse-2
    networks: {default: {aliases: [poolhouse-2.poolhouse.internal]}}

volumes:
  state:
