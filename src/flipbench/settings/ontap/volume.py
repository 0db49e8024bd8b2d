"""Settings of a volume that leave its data as it is."""

from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.models import Value, text_of
from flipbench.settings.ontap.field import FieldSetting, on_volume


class AccessTimes(FieldSetting):
    name = "ontap.atime"
    description = "Update a file's access time when it is read."
    field = "access_time_enabled"
    since = "9.8"

    def command(self, facts: OntapFacts, value: Value) -> str:
        return f"set advanced; volume modify {on_volume(facts)} -atime-update {text_of(value)}"
