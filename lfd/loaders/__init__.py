"""Recordings in, one format a file, and the writers of our own formats."""

from lfd.loaders.discovery import find_files
from lfd.loaders.load import load_demos
from lfd.loaders.writers import save_demos

__all__ = ["find_files", "load_demos", "save_demos"]
