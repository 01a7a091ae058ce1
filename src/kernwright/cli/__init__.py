"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""


def main() -> None:
    from kernwright.cli.app import run

    run()
