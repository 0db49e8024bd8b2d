import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from flipbench.core.plugins.target_registry import TARGETS

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "flipbench"
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}


def test_the_import_rules_in_pyproject_hold():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_folder_of_code_is_a_package_so_that_the_import_rules_see_it():
    assert [name for name in SOURCES if not (PACKAGE / name).with_name("__init__.py").exists()] == []


def test_only_targets_and_settings_ask_for_a_targets_kind():
    # These also name a protocol, a client's path or a kind of mount.
    kinds = "|".join(sorted(TARGETS.keys() - {"nfs", "smb", "ebs", "efs", "directory"}))
    asks = re.compile(rf'target\.kind\b(?!")|targets\[[^\]]*\]\.kind\b|"({kinds})"')
    allowed = ("targets/", "settings/", "core/plugins/target_registry.py", "core/plugins/setting_registry.py")
    assert [name for name, text in SOURCES.items() if not name.startswith(allowed) and asks.search(text)] == []


def test_no_step_asks_which_engine_runs_it():
    steps = {name: text for name, text in SOURCES.items() if name.startswith("workflow/steps/")}
    assert steps
    assert [name for name, text in steps.items() if re.search(r"world\.(stack|aws)\b|flipbench\.aws", text)] == []


def test_no_two_classes_share_a_name():
    texts = [*SOURCES.values(), *(path.read_text() for path in (ROOT / "runner").rglob("*.py"))]
    names = Counter(node.name for text in texts for node in ast.parse(text).body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
