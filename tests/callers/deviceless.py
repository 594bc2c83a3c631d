"""The `poolhouse` command, with every device out of service."""

from poolhouse import Unavailable
from poolhouse_service.__main__ import main
from poolhouse_service.engine import Engine


def run(*_):
    raise Unavailable("no device is working", code="no_device")


if __name__ == "__main__":
    Engine.run = run
    main()
