"""One exception tree for the client and the service. Each error carries its HTTP status."""


class PoolhouseError(Exception):
    """`code` is stable across releases. `field` names the argument at fault, if one is."""

    status = 500
    code = "internal"

    def __init__(self, detail: str, *, field: str | None = None, code: str | None = None) -> None:
        super().__init__(f"{field}: {detail}" if field else detail)
        self.field = field
        self.code = code or self.code


class InvalidRequest(PoolhouseError, ValueError):
    """The arguments are wrong, and the same request will fail again."""

    status, code = 422, "invalid_argument"


class Malformed(InvalidRequest):
    """The body cannot be parsed."""

    status, code = 400, "malformed"


class UnsupportedMedia(InvalidRequest):
    """The body is in a format that the service does not read."""

    status, code = 415, "unsupported_media_type"


class Unauthorized(PoolhouseError):
    """The API key is missing or wrong."""

    status, code = 401, "unauthorized"


class NotFound(PoolhouseError):
    """A resident tensor is unknown, expired or another key's."""

    status, code = 404, "not_found"


class TooLarge(PoolhouseError):
    """The request is past a limit, which `code` names."""

    status, code = 413, "too_large"


class Busy(PoolhouseError):
    """The service is at capacity and did not run the request."""

    status, code = 429, "busy"


class Unavailable(PoolhouseError):
    """No server answered, or it has no working device."""

    status, code = 503, "unavailable"


class ServerError(PoolhouseError):
    """A bug in the service, or a reply that is not poolhouse's."""


def quoted(value: object) -> str:
    """A caller's value, made short and printable enough for a message."""
    text = ascii(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
