"""`python -m eigencut`."""

from eigencut.cli import main

if __name__ == "__main__":
    main()
