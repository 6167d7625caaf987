"""Fail unless the required dependencies resolve from wheels alone, on every supported platform.

A robot's computer often has no compiler. Nothing is installed: uv resolves as each platform would.
"""

import subprocess
import sys
from pathlib import Path

PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
]
PYTHONS = ["3.11", "3.13"]
PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def resolve(platform, python):
    """uv's complaint, if any."""
    command = [sys.executable, "-m", "uv", "pip", "compile", PROJECT, "--only-binary", ":all:"]
    command += ["--python-platform", platform, "--python-version", python, "--quiet"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.stderr or "uv failed" if result.returncode else ""


def main():
    failed = False
    for platform in PLATFORMS:
        for python in PYTHONS:
            complaint = resolve(platform, python)
            print(f"{platform}, Python {python}: {complaint or 'wheels only'}")
            failed |= bool(complaint)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
