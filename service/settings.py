"""Every setting. Each is a POOLHOUSE_* variable, and an option of the commands that use it."""

import os
import re
import socket
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import BeforeValidator, ByteSize, Field, FilePath, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB, GIB = ByteSize(1 << 20), ByteSize(1 << 30)


def _half_of_memory() -> ByteSize:
    return ByteSize(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)


def _split(names: object) -> object:
    return re.findall(r"[^\s,\[\]\"]+", names) if isinstance(names, str) else names


class DeviceSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="POOLHOUSE_", env_ignore_empty=True, use_attribute_docstrings=True, hide_input_in_errors=True
    )

    device: str = ""
    """gpu, cpu, or part of a device's or driver's name. By default every GPU, or else the CPU."""
    cache_dir: Path = platformdirs.user_cache_path("poolhouse")
    """Where compiled programs are kept. It must be writable, and allow executables."""
    tuning_file: Path = platformdirs.user_data_path("poolhouse") / "tuning.json"
    """What `poolhouse tune` writes and the service reads."""
    max_programs: PositiveInt = 512
    """Compiled programs kept in memory for each device."""
    max_cache_bytes: ByteSize = ByteSize(512 * MIB)
    """Compiled programs kept on disk."""


class ServerSettings(DeviceSettings):
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs API keys."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on."""
    unix_socket: Path | None = None
    """A Unix socket to listen on, in place of the host and port."""
    tls_cert: FilePath | None = None
    """A PEM certificate chain. Turns on TLS."""
    tls_key: FilePath | None = None
    """The certificate's private key, if that is a separate file."""
    replica: str = Field(default_factory=socket.gethostname, pattern=r"^[A-Za-z0-9._-]{1,253}$")
    """This server's name in the ids of its resident tensors. By default the host name."""

    api_key: SecretStr | None = None
    """API keys, comma-separated. Prefer the variable to the option, which other users can see."""
    api_key_file: FilePath | None = None
    """A file of API keys, one on each line."""
    allow_no_key: bool = False
    """Listen beyond loopback without keys."""
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    """Host names accepted without keys, besides loopback's. Comma-separated; * accepts any."""

    max_body_bytes: ByteSize = ByteSize(4 * GIB)
    """A request's body, after decompression."""
    max_argument_bytes: ByteSize = ByteSize(8 * MIB)
    """The part of a body that is not binary tensor data, and so all of a JSON one."""
    max_nesting: int = Field(8, ge=2, le=100)
    """How deeply one argument's arrays and maps may nest."""
    max_boxes: PositiveInt = 1_000_000
    """Boxes in a request."""
    max_output_bytes: ByteSize = ByteSize(4 * GIB - 1)
    """A request's results."""
    max_work: PositiveInt = 10**11
    """A request's estimated work, in units of roughly one value read."""
    max_resident_bytes: ByteSize | None = None
    """Resident tensors for each key. By default a quarter of the devices' memory."""
    default_ttl: PositiveFloat = 600
    """Seconds that a resident tensor may go unused, unless `put` says otherwise."""

    max_inflight_bytes: ByteSize = Field(default_factory=_half_of_memory)
    """Bodies and results of all running requests. By default half of the machine's memory."""
    max_requests: PositiveInt = 64
    """Requests running at once, counted separately for small and large ones."""
    max_compiling: PositiveInt = 16
    """Requests that may wait for the compiler at once."""
    queue_seconds: PositiveFloat = 5
    """How long a request waits for its turn before it is answered 429."""
    stall_seconds: PositiveFloat = 30
    """How long an upload or a reader may make no progress."""
    deadline_seconds: PositiveFloat = 120
    """How long a device may take over one command before it is taken out."""
    drain_seconds: PositiveInt = 60
    """How long SIGTERM waits for running requests."""

    log_format: Literal["text", "json"] = "text"
    """The form of log lines."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """At debug, successful requests are logged as well as failed ones."""
