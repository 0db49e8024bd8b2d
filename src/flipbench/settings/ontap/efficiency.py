"""Compression and deduplication.

`efficiency.state` sums these fields up, and its `custom` cannot be written. So it is never touched: putting the
fields back puts it back. The features share that one switch, so a change to one may move another, and all are recorded.
"""

from pydantic import JsonValue

from flipbench.core.errors import FlipbenchError
from flipbench.core.formats.inventory import OntapFacts
from flipbench.core.models import Value, text_of
from flipbench.core.plugins.target import Target, TargetContext
from flipbench.settings.ontap.field import FieldSetting, Follower, on_volume

# Whether each word works inline, and in the background.
_WHEN = {"none": (False, False), "inline": (True, False), "background": (False, True), "both": (True, True)}
_WORDS = {when: word for word, when in _WHEN.items()}


def _manual_command(facts: OntapFacts, value: Value, inline_option: str, background_option: str) -> str:
    inline, background = map(text_of, _WHEN.get(str(value), (False, False)))
    return f"volume efficiency modify {on_volume(facts)} {inline_option} {inline} {background_option} {background}"


class _Efficiency(FieldSetting):
    words = tuple(_WHEN)
    changes_storage = True
    reaches_old_data = True

    def notice(self, target: Target) -> str:
        return (
            f"{self.name}: flipbench writes data that neither compresses nor deduplicates, so this measures the cost "
            "of trying. For the gain, set fio's buffer_compress_percentage or dedupe_percentage."
        )

    def guard(self, access: TargetContext, value: Value) -> None:
        fields = (Compression.field, Deduplication.field, CrossVolumeDeduplication.field)
        record = self.look(access, *(field for field in fields if field != self.field))
        for field in (field for field in fields if record.get(field) not in (None, *_WHEN)):
            raise FlipbenchError(
                f"{field} differs between the volume's constituents, which could not be put back. "
                "Give it one value first, or set target.scratch: true."
            )
        super().guard(access, value)


class Compression(_Efficiency):
    name = "ontap.compression"
    description = "When the volume compresses data."
    field = "efficiency.compression"
    order = 22
    resets = ("ontap.deduplication", "ontap.cross_volume_deduplication")

    def command(self, facts: OntapFacts, value: Value) -> str:
        return _manual_command(facts, value, "-inline-compression", "-compression")


class Deduplication(_Efficiency):
    name = "ontap.deduplication"
    description = "When the volume deduplicates data."
    field = "efficiency.dedupe"
    order = 20
    resets = ("ontap.cross_volume_deduplication", "ontap.compression")

    def command(self, facts: OntapFacts, value: Value) -> str:
        inline, background = _WHEN.get(str(value), (False, False))
        modify = f"volume efficiency modify {on_volume(facts)} -inline-dedupe {text_of(inline)}"
        return f"volume efficiency on {on_volume(facts)}; {modify}" if background else modify

    def changes(self, access: TargetContext, value: Value) -> dict[str, JsonValue]:
        """Returns the fields to change, narrowing cross-volume deduplication too where that is needed.

        ONTAP deduplicates across volumes only where it does within them.
        """
        field = CrossVolumeDeduplication.field
        across = self.look(access, field).text(field)
        narrowed = CrossVolumeDeduplication().fitted(across, str(value))
        return {self.field: value} if narrowed in (None, across) else {self.field: value, field: narrowed}


class CrossVolumeDeduplication(Follower):
    name = "ontap.cross_volume_deduplication"
    description = "Put back after ontap.deduplication, which can turn it off."
    field = "efficiency.cross_volume_dedupe"
    leader, leader_field = Deduplication.name, Deduplication.field
    order = 21

    def command(self, facts: OntapFacts, value: Value) -> str:
        return _manual_command(facts, value, "-cross-volume-inline-dedupe", "-cross-volume-background-dedupe")

    def fitted(self, original: Value, leader_value: str) -> Value | None:
        if original not in _WHEN or leader_value not in _WHEN:
            return None
        (inline, background), allowed = _WHEN[str(original)], _WHEN[leader_value]
        return _WORDS[inline and allowed[0], background and allowed[1]]
