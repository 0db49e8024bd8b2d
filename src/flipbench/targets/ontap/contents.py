"""What a volume holds, as ONTAP itself lists it."""

import posixpath

from flipbench.targets.ontap.records import OntapRecord
from flipbench.targets.ontap.rest import Api, OntapRefused, part

_NOT_DATA = (".", "..", ".snapshot", "~snapshot")
_MAX_FOLDERS = 20
_MAX_ENTRIES = 100


def other_data(api: Api, volume_uuid: str, own_folder: str) -> str | None:
    """Returns the path of something in the volume that is not the study's, or None.

    Empty folders count only if there are too many to look in.
    """
    folders = [""]
    for folder in folders:
        entries = _entries(api, volume_uuid, folder)
        for entry in entries:
            path = posixpath.join(folder, entry.text("name"))
            if entry.text("name") in (*_NOT_DATA, own_folder) or entry.get("is_junction"):
                continue
            if entry.text("type") != "directory" or len(folders) == _MAX_FOLDERS:
                return f"/{path}"
            folders.append(path)
        if len(entries) >= _MAX_ENTRIES:
            return f"/{folder}"
    return None


def has_folder(api: Api, volume_uuid: str, path: str) -> bool:
    try:
        api.find(_files(volume_uuid, path), "name", most=1)
    except OntapRefused as refusal:
        if refusal.status == 403:
            raise
        return False
    return True


def top_folders(api: Api, volume_uuid: str) -> list[str]:
    """Returns the folders at the top of a volume, including qtrees."""
    entries = _entries(api, volume_uuid, "")
    names = [entry.text("name") for entry in entries if entry.text("type") == "directory"]
    return [name for name in names if name not in _NOT_DATA][:_MAX_FOLDERS]


def _entries(api: Api, volume_uuid: str, folder: str) -> list[OntapRecord]:
    return api.find(_files(volume_uuid, folder), "name", "type", "is_junction", most=_MAX_ENTRIES)


def _files(volume_uuid: str, path: str) -> str:
    return f"/storage/volumes/{volume_uuid}/files/{part(path)}".removesuffix("/")
