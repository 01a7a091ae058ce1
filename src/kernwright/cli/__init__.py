"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

from kernwright.cli.exit_codes import INTERRUPTED


def main() -> None:
    try:
        from kernwright.cli.app import run

        run()
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
