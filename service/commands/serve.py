import logging

from pythonjsonlogger.json import JsonFormatter

from ..settings import ServerSettings
from ..web import serve


class Serve(ServerSettings):
    """Run the service."""

    def cli_cmd(self) -> None:
        handler = logging.StreamHandler()
        fields = "%(asctime)s %(levelname)s %(message)s"
        handler.setFormatter(JsonFormatter(fields) if self.log_format == "json" else logging.Formatter(fields))
        logging.basicConfig(
            level=logging.INFO if self.log_level == "debug" else self.log_level.upper(), handlers=[handler]
        )
        logging.getLogger("poolhouse").setLevel(self.log_level.upper())
        serve(self)
