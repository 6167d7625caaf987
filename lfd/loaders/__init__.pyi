from .discovery import find_files as find_files
from .load import load_demos as load_demos
from .writers import save_demos as save_demos
