"""Lets `python -m gaussjax` stand for `gaussjax`."""

from gaussjax.cli.main import main

if __name__ == "__main__":
    main()
