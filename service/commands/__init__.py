"""The subcommands. Their options are settings, so each is also a POOLHOUSE_* variable."""

import argparse
import sys
from typing import Any

from pydantic import ValidationError
from pydantic_settings import CliApp

from poolhouse import PoolhouseError

from ..web.description import VERSION
from .devices import Devices
from .run import Run
from .serve import Serve
from .tune import Tune

_COMMANDS: dict[str, Any] = {"serve": Serve, "devices": Devices, "tune": Tune, "run": Run}


def dispatch(words: list[str]) -> None:
    parser = argparse.ArgumentParser("poolhouse", description="Pooling as a service, on any OpenCL device.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        commands.add_parser(name, help=command.__doc__)
    name = parser.parse_args(words[:1]).command
    try:
        if name == "run":
            Run.from_words(words[1:]).execute()
        else:
            options: dict[str, Any] = {
                "cli_prog_name": f"poolhouse {name}",
                "cli_kebab_case": True,
                "cli_implicit_flags": True,
            }
            _COMMANDS[name].model_config.update(options, cli_hide_none_type=True)
            CliApp.run(_COMMANDS[name], cli_args=words[1:])
    except ValidationError as error:
        sys.exit("\n".join(f"poolhouse: {problem['loc'][0]}: {problem['msg']}" for problem in error.errors()))
    except (PoolhouseError, OSError) as error:
        sys.exit(f"poolhouse: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
