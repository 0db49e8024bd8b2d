"""The names of the buckets and keys that studies measure. The roles reach no others."""

# A study's keys are under [PREFIX/]DATA_FOLDER/STACK/STUDY/SECRET/. All clients share one role, which may list only
# below a folder as long as SECRET. So a client reaches only the folder that its own study's tasks name.
DATA_FOLDER = "flipbench-data"
SECRET_CHARACTERS = 32


def new_bucket_prefix(account: str) -> str:
    """Returns how the name of each bucket that a study creates begins."""
    return f"{DATA_FOLDER}-{account}-"
