"""`python -m snapspot`."""

from snapspot.cli import main

if __name__ == "__main__":
    main()
