"""Gathers a study's files, redacts them and zips them. What cannot be read is named, and stops nothing."""

import json
import platform
import zipfile
from pathlib import Path

from flipbench.core.errors import BadInput, describe
from flipbench.core.state.index import Index
from flipbench.core.version import VERSION
from flipbench.core.world import World
from flipbench.results.bundle import layout
from flipbench.support.redaction import redact_files


def write_archive(world: World, study_id: str, path: Path) -> list[str]:
    """Writes the archive as a new file, and returns a sentence for each part that is missing from it."""
    if path.exists():
        raise BadInput("--output", f"{path} exists already. Choose another name.")
    record = Index(world.table).get_or_stand_in(study_id)
    files, missing = {"record.json": record.model_dump_json().encode()}, []
    try:
        bundle = world.open_bundle(record.bundle)
        # A report's charts hold names in a form that cannot be searched, and it can be made again from the rest.
        names = [name for name in bundle.names() if layout.is_study_file(name) and name != layout.REPORT]
        files |= {f"bundle/{name}": content for name, content in zip(names, bundle.read_all(names), strict=True)}
    except Exception as error:
        missing.append(f"The bundle could not be read ({describe(error)}).")
    if world.stack:
        from flipbench.support.records import readers

        for name, read in readers(world, record).items():
            try:
                files[name] = json.dumps(read(), default=str).encode()
            except Exception as error:
                missing.append(f"{name} could not be read ({describe(error)}).")
    about = {"flipbench": VERSION, "python": platform.python_version(), "system": platform.system(), "missing": missing}
    files["about.json"] = json.dumps(about).encode()

    hidden = redact_files(files, {"bucket": world.stack.bucket} if world.stack else {})
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, content in hidden.items():
            archive.writestr(name, content)
    return missing
