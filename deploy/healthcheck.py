"""The image's health check: fails unless the server in this container is ready."""

import os

import httpx

scheme = "https" if os.environ.get("POOLHOUSE_TLS_CERT") else "http"
url = f"{scheme}://127.0.0.1:{os.environ['POOLHOUSE_PORT']}/readyz"
# The certificate is for the public name, and no proxy can reach this loopback.
httpx.get(url, verify=False, trust_env=False).raise_for_status()
