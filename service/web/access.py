"""Who may call: API keys or, without any, only callers that name this machine."""

import hashlib
import hmac
import ipaddress
import re

from poolhouse.errors import InvalidRequest, Malformed, Unauthorized, quoted

from ..settings import ServerSettings


def is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _host_name(host: str) -> str:
    return re.sub(r":\d*$", "", host).strip("[]").lower().removesuffix(".")


def _fingerprint(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Access:
    """Holds only hashes of the keys. A key's hash is also the name of its tensors' owner."""

    def __init__(self, settings: ServerSettings) -> None:
        listed = {"api_key": settings.api_key.get_secret_value()} if settings.api_key else {}
        if settings.api_key_file:
            listed["api_key_file"] = settings.api_key_file.read_text("utf-8-sig", errors="replace")
        self._owners: list[str] = []
        for field, text in listed.items():
            lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
            keys = [key.strip() for line in lines for key in line.split(",") if key.strip()]
            if not keys or not all(re.fullmatch(r"[!-~]+", key) for key in keys):
                raise InvalidRequest("expected keys of printable ASCII without spaces", field=field)
            self._owners += map(_fingerprint, keys)
        self._hosts = set(map(_host_name, settings.allowed_hosts))

    @property
    def has_keys(self) -> bool:
        return bool(self._owners)

    def check_host(self, host: str) -> None:
        """Stops a web page from reaching an open service through a name that it controls."""
        if not (self._owners or is_loopback(name := _host_name(host)) or self._hosts & {name, "*"}):
            raise Malformed(
                f"without API keys the host {quoted(name)} must be in POOLHOUSE_ALLOWED_HOSTS", code="host_not_allowed"
            )

    def owner(self, authorization: str) -> str:
        if not self._owners:
            return ""
        scheme, _, key = authorization.partition(" ")
        offered = _fingerprint(key.strip())
        matches = [hmac.compare_digest(offered, owner) for owner in self._owners]
        if scheme.lower() != "bearer" or not any(matches):
            raise Unauthorized("send a valid API key as 'Authorization: Bearer KEY'")
        return offered
