# Any Debian-like base whose python3 is 3.11 or later.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 \
    && apt-get clean && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
COPY . /source
# The optional secret is a CA bundle, for networks that intercept TLS.
# PoCL's wheel goes: it cannot compile for some new CPUs, and Debian's build can.
RUN --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi \
    && python3 -m venv /opt/poolhouse \
    && /opt/poolhouse/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[server]" \
    && /opt/poolhouse/bin/pip uninstall --yes pocl-binary-distribution

FROM python
ARG DEBIAN_FRONTEND=noninteractive
# PoCL links every kernel with binutils' ld.
# NVIDIA's container toolkit mounts its OpenCL library, but not the .icd file that announces it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends binutils pocl-opencl-icd \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd \
    && useradd --uid 10001 --user-group --home-dir /var/lib/poolhouse --shell /usr/sbin/nologin poolhouse \
    && install --directory --owner poolhouse --group poolhouse /var/lib/poolhouse
COPY --from=build /opt/poolhouse /opt/poolhouse
COPY deploy/healthcheck.py /opt/poolhouse/

ENV PATH=/opt/poolhouse/bin:/usr/local/bin:/usr/bin:/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    POOLHOUSE_HOST=0.0.0.0 \
    POOLHOUSE_PORT=8000 \
    POOLHOUSE_CACHE_DIR=/var/lib/poolhouse/cache \
    POOLHOUSE_TUNING_FILE=/var/lib/poolhouse/tuning.json
# Numeric, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "/opt/poolhouse/healthcheck.py"]
ENTRYPOINT ["poolhouse"]
CMD ["serve"]
