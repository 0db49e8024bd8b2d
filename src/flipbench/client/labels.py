"""The `label` filter. The API takes one label, so any others are checked by the client."""

from collections.abc import Mapping

from flipbench.core.models import Value, text_of

LabelFilter = str | Mapping[str, Value] | None


def split_labels(label: LabelFilter) -> tuple[str | None, dict[str, str]]:
    """Returns the `KEY=VALUE` to send, and the labels that each study that comes back must have."""
    if label is None or isinstance(label, str):
        return label, {}
    wanted = {text_of(key).strip(): text_of(value).strip() for key, value in label.items()}
    # The API ends the key at the first equals sign.
    sent = next((f"{key}={value}" for key, value in wanted.items() if "=" not in key), None)
    return sent, wanted
