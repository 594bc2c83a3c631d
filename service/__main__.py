"""The `poolhouse` command."""

import sys


def main() -> None:
    try:
        from .commands import dispatch
    except ModuleNotFoundError as error:
        sys.exit(f'poolhouse: {error}. The command needs the server extra: pip install ".[server]"')
    dispatch(sys.argv[1:])


if __name__ == "__main__":
    main()
