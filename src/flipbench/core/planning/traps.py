"""Refuses jobs that fio would fail at, or would not run as written. Each case was seen in fio 3.33 or 3.41."""

import re

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import (
    ENGINE_OPTIONS,
    SYNC_ENGINES,
    block_sizes,
    byte_shares,
    draws_block_sizes,
    is_random,
    is_skewed,
    read_share,
)
from flipbench.core.fio.pacing import crashes_at_random
from flipbench.core.models import Options
from flipbench.core.planning.plan import Cell

_RATES = ("rate", "total_rate", "rate_iops", "total_rate_iops")
_MAX_MIX_ERROR = 0.01
# In a file of N blocks, about one seed in N is a state that lfsr cannot start from.
_FEWEST_LFSR_BLOCKS = 4096


def check_spelling(group: Options) -> None:
    """Checks the options as the user wrote them, before totals are divided among the jobs."""
    _check_commas(group)
    if not min(block_sizes(group)):
        raise BadInput("bssplit" if "bssplit" in group else "bsrange", "A block size is zero. Raise it.")
    if "bssplit" in group:
        for split in str(group["bssplit"]).split(","):
            _check_split(split)
    _check_rates(group)


def check_job(job: Options, files: str, size_key: str) -> None:
    blocks, nrfiles = block_sizes(job), int(job.get("nrfiles", 1))
    if units.parse_size(job["size"]) // nrfiles < (largest := max(blocks + _sizes(job, "blockalign"))):
        block = units.fio_size(largest)
        raise BadInput(size_key, f"That leaves a file smaller than one {block} block. Raise {size_key}.")
    if files == "fresh" and read_share(job):
        raise BadInput("files", "Fresh files are empty, so there is nothing to read. Use files: prepared.")
    check_aligned(job, 512)
    _check_engine(job, files)
    if job.get("rate_process") == "poisson" and crashes_at_random(job):
        crash = "With poisson, fio crashes at a sync, or at I/O in a direction that has no rate."
        raise BadInput("rate_process", f"{crash} Remove it; the load is then spread in another way.")
    if is_random(job):
        _check_offsets_fit(job)
        if job.get("random_generator") == "lfsr":
            _check_lfsr(job, units.parse_size(job["size"]) // nrfiles // min(blocks))
    if nrfiles > 1:
        if "offset" in job or "offset_increment" in job:
            raise BadInput("nrfiles", "Offsets work with one file per job. Remove nrfiles, or the offset.")
        _check_every_file_is_used(job, nrfiles)
        _check_written_file_is_synced(job)
        check_paced_mix(job)


def check_paced_mix(job: Options) -> None:
    """Refuses a timed mix with a rate and several files. As its time runs out, fio 3.33 fails an assertion."""
    if _is_mixed(job) and job.keys() & _RATES and job.get("time_based") and int(job.get("nrfiles", 1)) > 1:
        crash = "With a rate, fio crashes on a mix of reads and writes over several files."
        raise BadInput("nrfiles", f"{crash} Remove nrfiles, and use numjobs for several files.")


def check_latency_is_comparable(cells: list[Cell], place: str) -> None:
    for option in ("end_fsync", "fsync_on_close"):
        if len({any(job.get(option) and read_share(job) < 1 for job in cell.jobs) for cell in cells}) > 1:
            unseen = f"The arms differ in {option}, whose wait is in none of fio's latencies"
            raise BadInput(place, f"{unseen}. Use iops or bandwidth.")


def rate_overrides_mix(job: Options, key: str) -> bool:
    return key in job and _states_mix(job) and not _keeps_mix(job, key)


def _check_commas(group: Options) -> None:
    """Refuses a comma that looks like a thousands separator, unless a stated mix shows that `reads,writes`
    was meant.
    """
    forms = {"bs": r"\d{1,2},\d{3}", "rate": r"\d{1,3},\d{3}[kmg]?", "rate_iops": r"\d{1,2},\d{3}"}
    for key, form in forms.items():
        text = str(group.get(key, ""))
        if re.fullmatch(form, text) and not (key == "rate_iops" and _states_mix(group) and _keeps_mix(group, key)):
            pair = ", or add the rwmixread that the two make" if key == "rate_iops" and _is_mixed(group) else ""
            raise BadInput(key, f"fio reads a comma as `reads,writes`. Write {text.replace(',', '')}{pair}.")


def _check_split(split: str) -> None:
    # Sizes with no percentage share what is left.
    percents = [int(percent or 0) for percent in re.findall(r"/(\d*)", split)]
    if sum(percents) > 100:
        raise BadInput("bssplit", "The percentages add up to more than 100. Lower them.")
    if sum(percents) < 100 and all(percents) and len(percents) > 1:
        raise BadInput("bssplit", "The percentages add up to less than 100. Raise them, or leave one out.")
    sizes = block_sizes({"bssplit": split})
    if odd := next((size for size in sizes if size % min(sizes)), None):
        rounded = f"fio would round {units.fio_size(odd)} down to a multiple of {units.fio_size(min(sizes))}"
        raise BadInput("bssplit", f"{rounded}. Use multiples of the smallest size.")


def _check_rates(group: Options) -> None:
    stated = [key for key in _RATES if key in group]
    if not stated:
        return
    key = stated[-1]
    if len(stated) > 1:
        raise BadInput(key, f"fio takes one kind of rate, and {stated[0]} is set too. Keep one of them.")
    if draws_block_sizes(group):
        _check_rate_of_drawn_sizes(group, key)


def _check_rate_of_drawn_sizes(group: Options, key: str) -> None:
    counted = "fio would pace every block as if it had the smallest size"
    if key.endswith("iops"):
        raise BadInput(key, f"With several block sizes, {counted}. Use {key.removesuffix('_iops')}, in bytes.")
    if group.get("rate_process") == "poisson":
        raise BadInput("rate_process", f"With poisson, {counted}. Remove it, or use one block size.")
    if key == "total_rate" and _is_mixed(group) and _draws_by_direction(group):
        raise BadInput(key, "Reads and writes draw different sizes, so it cannot be split. Use rate: READS,WRITES.")


def _is_mixed(group: Options) -> bool:
    return 0 < read_share(group) < 1


def _states_mix(group: Options) -> bool:
    return _is_mixed(group) and ("rwmixread" in group or "rwmixwrite" in group)


def _draws_by_direction(group: Options) -> bool:
    return "," in str(group.get("bssplit") or group.get("bsrange"))


def _keeps_mix(group: Options, key: str) -> bool:
    """Whether the rate caps leave the mix of reads and writes as it was asked for.

    A direction without a cap takes all the time that the other leaves.
    """
    words = str(group[key]).split(",")
    if not all(words):
        return False
    reads, writes = units.parse_size(words[0]), units.parse_size(words[-1])
    wanted = read_share(group) if key == "rate_iops" else byte_shares(group)[0]
    return _draws_by_direction(group) or abs(reads / (reads + writes) - wanted) <= _MAX_MIX_ERROR


def _sizes(job: Options, key: str) -> list[int]:
    return [units.parse_size(word) for word in str(job.get(key, "")).split(",") if word]


def check_aligned(job: Options, unit_bytes: int) -> None:
    """Refuses direct I/O that is not in whole units of this size."""
    if not job["direct"]:
        return
    for key in ("bs", "offset", "offset_increment", "blockalign", "iomem_align"):
        if any(size % unit_bytes for size in (block_sizes(job) if key == "bs" else _sizes(job, key))):
            raise BadInput(key, f"Direct I/O needs a multiple of {unit_bytes:,} bytes. Use one, or set direct: 0.")


def _check_engine(job: Options, files: str) -> None:
    for option, engines in ENGINE_OPTIONS.items():
        if option in job and job["ioengine"] not in engines:
            raise BadInput(option, f"{job['ioengine']} has no such option. Set ioengine: {engines[0]}, or remove it.")
    if job.get("registerfiles") and int(job.get("openfiles", job.get("nrfiles", 1))) < int(job.get("nrfiles", 1)):
        raise BadInput("registerfiles", "Registered files all stay open. Remove it, or remove openfiles.")
    if job["ioengine"] == "vsync" and job["iodepth"] != 1:
        raise BadInput("ioengine", "vsync loses queued I/O at the end of a file. Set iodepth: 1, or use libaio.")
    if job["ioengine"] == "mmap" and files == "fresh":
        raise BadInput("ioengine", "mmap cannot write to an empty file. Use files: prepared, or another engine.")
    if job["ioengine"] == "mmap" and job["direct"]:
        raise BadInput("ioengine", "mmap always goes through the page cache. Set direct: 0, or use another engine.")


def _check_offsets_fit(job: Options) -> None:
    """Refuses a skewed or `lfsr` job whose directions step by different sizes.

    fio counts the file in the smallest block of either direction, then steps by another size, past its end.
    """
    key = next((key for key in ("bssplit", "bsrange") if key in job), "bs")
    steps = {min(block_sizes({key: side})) for side in str(job[key]).split(",")}
    steps |= set(_sizes(job, "blockalign"))
    if len(steps) > 1 and (is_skewed(job) or job.get("random_generator") == "lfsr"):
        option = "random_distribution" if is_skewed(job) else "random_generator"
        fix = "Give reads and writes the same block size and no blockalign, or remove it."
        raise BadInput(option, f"fio would miss part of the file, or run past its end and stop. {fix}")


def _check_lfsr(job: Options, blocks_in_file: int) -> None:
    if str(job.get("random_distribution")).startswith("zoned"):
        raise BadInput("random_generator", "lfsr ignores zones, so fio would run past the file's end. Remove it.")
    if blocks_in_file < _FEWEST_LFSR_BLOCKS:
        lost = f"With lfsr and only {blocks_in_file:,} blocks in a file, fio now and then loses a job"
        raise BadInput("random_generator", f"{lost}. Remove it, or raise size to {_FEWEST_LFSR_BLOCKS:,} blocks.")


def _check_every_file_is_used(job: Options, nrfiles: int) -> None:
    """Refuses a random job that would never move on to some of its files.

    fio closes a file at its end. Random I/O has one only in a size-bound job that uses each block once.
    """
    repeats = job.get("norandommap") or "blockalign" in job or job.get("random_distribution", "random") != "random"
    if not is_random(job) or not (job.get("time_based") or repeats or job.get("percentage_random", 100) != 100):
        return
    if str(job.get("file_service_type")).startswith("sequential"):
        stuck = "With random I/O, fio would stay in the first file."
        raise BadInput("file_service_type", f"{stuck} Use roundrobin or random, or a sequential rw.")
    if (opened := int(job.get("openfiles", nrfiles))) < nrfiles:
        stuck = f"With random I/O, fio would use only {opened:,} of the {nrfiles:,} files."
        raise BadInput("openfiles", f"{stuck} Raise it to {nrfiles}, or use a sequential rw.")


def _check_written_file_is_synced(job: Options) -> None:
    """Refuses `fsync` or `fdatasync` in a job that writes several files at once.

    A sync takes a turn among the files as a write does, so it goes to the next file, not the one just written.
    """
    one_at_a_time = job.get("openfiles") == 1 or str(job.get("file_service_type")).startswith("sequential")
    if read_share(job) == 1 or (one_at_a_time and (job["iodepth"] == 1 or job["ioengine"] in SYNC_ENGINES)):
        return
    for option in ("fsync", "fdatasync"):
        if job.get(option):
            fix = "Use sync: dsync, or write one file at a time, with openfiles: 1 and iodepth: 1."
            raise BadInput(option, f"With several files, fio would sync one that it has not just written. {fix}")
