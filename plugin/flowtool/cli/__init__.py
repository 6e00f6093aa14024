"""The command-line face."""

from flowtool.cli.main import main

__all__ = ["main"]
