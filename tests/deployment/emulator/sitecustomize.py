"""Runs first in each function's process. The deployed package is built for Arm and Lambda's Python, so its compiled
packages are taken from ministack's own environment, which has the same versions.
"""

import sys
import sysconfig
from importlib.machinery import PathFinder


class CompiledPackages:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in ("pydantic_core", "vl_convert"):
            return PathFinder.find_spec(name, [sysconfig.get_path("platlib")])
        return None


sys.meta_path.insert(0, CompiledPackages)
