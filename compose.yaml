# One server on PoCL, at 127.0.0.1:8000.
services:
  poolhouse:
    build: .
    ports:
      - 127.0.0.1:8000:8000
    environment:
      POOLHOUSE_API_KEY: ${POOLHOUSE_API_KEY:-}
      POOLHOUSE_ALLOW_NO_KEY: "true" # safe only while the port is published on loopback
      POOLHOUSE_ALLOWED_HOSTS: poolhouse # the name that other containers call it by
    volumes:
      - state:/var/lib/poolhouse
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true # reaps the compiler's orphans
    restart: unless-stopped
    stop_grace_period: 75s # the server drains for up to 60

volumes:
  state:
