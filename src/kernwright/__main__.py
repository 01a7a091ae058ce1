"""`python -m kernwright`."""

from kernwright.cli import main

if __name__ == "__main__":
    main()
