"""Starts uvicorn on a working engine."""

import logging
import resource
from contextlib import suppress

import uvicorn

from poolhouse.errors import InvalidRequest

from ..engine import Engine
from ..settings import ServerSettings
from .access import Access, is_loopback
from .app import create_app
from .connection import connection_class

log = logging.getLogger("poolhouse")

# Replies say "Connection: close" for this long first, so that no busy connection is closed under its next request.
_NOTICE_SECONDS = 0.25


def serve(settings: ServerSettings) -> None:
    access = Access(settings)
    if not (access.has_keys or settings.allow_no_key or settings.unix_socket or is_loopback(settings.host)):
        raise InvalidRequest(
            f"{settings.host} is not loopback: set POOLHOUSE_API_KEY, or pass --allow-no-key to serve anyone",
            field="host",
        )
    if settings.tls_key and not settings.tls_cert:
        raise InvalidRequest("a key needs its certificate, in tls_cert", field="tls_key")
    with suppress(ValueError, OSError):  # the usual 1024 descriptors are fewer than the queues hold
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    engine = Engine(settings)
    for member in engine.fleet.members:
        device = member.target.device
        kind = "the GPU" if device.is_gpu else "a CPU, not a GPU:"
        log.info("using %s %s (%s %s)", kind, device.name, device.platform, device.driver)
    try:
        uvicorn.run(
            create_app(settings, engine, access),
            host=settings.host,
            port=settings.port,
            uds=str(settings.unix_socket) if settings.unix_socket else None,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            http=connection_class(settings.stall_seconds),
            ws="none",
            loop="uvloop",
            timeout_keep_alive=int(settings.stall_seconds) + 1,
            timeout_lame_duck=_NOTICE_SECONDS,  # type: ignore[arg-type]
            timeout_graceful_shutdown=settings.drain_seconds,
            proxy_headers=False,
            server_header=False,
            access_log=False,
            log_config=None,
        )
    finally:
        engine.close()
