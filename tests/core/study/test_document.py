import json

import pytest

from flipbench.core.errors import BadInput
from flipbench.core.planning.build import make_plan
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study

CLEAN = """\
name: 暗号化
target: {kind: directory, path: /data}
arms:
  - name: off
  - {name: on, fio: {direct: true}}
workloads:
  - rw: [randread]
    bs: 4k
    size: 1g
stop: {margin: 5%}
"""


def plan_of(raw):
    document = read_document(raw)
    try:
        return make_plan(Study.parse(document.data))
    except BadInput as error:
        raise document.locate(error) from None


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-16-le"),
        json.dumps(read_document(CLEAN.encode()).data, indent="\t").encode(),
        *(
            CLEAN.replace(clean, typed).encode()
            for clean, typed in [
                ("4k", "4K"),
                ("4k", "4KiB"),
                ("4k", "4096"),
                ("4k", "４Ｋ"),
                ("1g", "1 GiB"),
                ("1g", "1\u3000GB"),
                ("5%", "5 %"),
                ("[randread]", "RandRead"),
                ("true", "yes"),
                ("bs: ", "bs:\u3000"),
                ("bs: ", "bs:\xa0"),
                ("bs: ", "bs:\t"),
                ("off\n", "off\t# as it is now\n"),
                ("off\n", "off\u3000\n"),
                ("directory, ", "Directory,\u3000"),
                ("  - rw", "    rw"),
                ("    bs: 4k\n", "    <<: {bs: 4k}\n"),
            ]
        ),
    ],
)
def test_a_study_as_people_save_and_type_it_means_the_same_as_a_clean_one(raw):
    assert plan_of(raw) == plan_of(CLEAN.encode())


def test_words_and_numbers_keep_their_spelling_as_names():
    names = ["off", "no", "1.10", "007", "true", "2026-12-25", "1e3"]
    text = CLEAN.replace("  - name: off\n", "".join(f"  - name: {name}\n" for name in names))
    assert [arm.name for arm in plan_of(text.encode()).arms] == [*names, "on"]


def test_a_study_written_back_reads_the_same():
    study = Study.parse(read_document(f"{CLEAN}trial: {{runtime: none, ramp: 1.5s}}\nlabels: {{pr: 7}}".encode()).data)
    assert plan_of(study.as_json().encode()) == make_plan(study)


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "name: again\n", "line 11, name: This key is already set on line 1"),
        ('{"name": "a",\n "name": "b"}', "line 2, name: This key is already set"),
        (CLEAN.replace("    bs", "\u3000\u3000bs"), "line 8: .*wide space"),
        (CLEAN.replace("    bs", "\tbs"), "line 8: .*tab"),
        (CLEAN.replace("bs: 4k", "bs: 4q"), r"line 8, workloads\[0\]\.bs: '4q' is not a size"),
        (CLEAN.replace("stop:", "stpo:"), "line 10, stpo: Unknown key. Did you mean 'stop'"),
        (CLEAN.replace("[randread]", "[randread"), r"line 7: This is not valid YAML: .*closing \]"),
        ("name: x\ntarget: {kind: directory\n\n# Then:\narms: [a]\ntrial: {ramp: 1s}\n", "line 2: .*closing }"),
        ("name: x\nworkloads:\n  - {rw: read,\n  - {rw: write}\n", "line 3: .*closing }"),
        ("name: x\nworkloads: [{rw: read]\n", "line 2: .*closing }"),
        ('{\n "name": "x",\n "trial": {"ramp": 1,\n "arms": ["a"]\n}', "line 3: .*closing }"),
        ('{\n "name": "x"\n "arms": ["a"]\n}', "line 3: .*Check its"),
        ("# First:\nname x\n\narms: [a]\n", "line 2: .*lacks a colon"),
        ("name: x\ntrial\n  ramp: 1s\n", "line 2: .*lacks a colon"),
        ("name: x\narms [a]\n\nseed: 1\n", "line 2: .*lacks a colon"),
        ("workloads:\n  - rw:read  # Note: this\n    bs: 4k\n", "line 2: .*lacks a colon"),
        ("name: x\n  seed: 1\n", "line 2: .*Check its indentation"),
        ('name: "x\nseed: 1\n', "line 1: .*never closed"),
        (CLEAN + "labels: {a: [1]}\n", r"line 11, labels\.a: Expected one value"),
        (CLEAN + "---\n" + CLEAN, "line 11: .*a second document"),
        (CLEAN.replace("bs: 4k", "expect: {iops: >= 100}"), "line 8: .*cannot start with >"),
        (CLEAN.replace("bs: 4k", "expect:\n      iops: >= 100"), "line 9: .*cannot start with >"),
        (CLEAN.replace("bs: 4k", "bs: *big"), "line 8: .*no anchor &big"),
        (CLEAN.replace("bs: 4k", "bs: 4\x01k"), r"line 8: .*control character U\+0001"),
        (CLEAN.replace("bs: 4k", r'name: "\ud83d"'), "line 8: .*not a whole character"),
        (f"```yaml\n{CLEAN}```\n", "line 1: .*Markdown"),
        (CLEAN.replace("暗号化", "暗号化\nseries: @nightly"), "line 2: .*cannot start with @"),
        ("- " * 100_000, "nested too deeply"),
        (BOMB, "at most 256 KiB"),
        ("a: &a [*a]", "alias holds itself"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 300_000, "at most 256 KiB"),
        ("# nothing\n", "empty"),
        ("just words", "Expected keys and values"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_study_that_cannot_be_read_names_the_line_and_the_cause(text, message):
    with pytest.raises(BadInput, match=message):
        plan_of(text.encode())


def test_another_encoding_is_named():
    with pytest.raises(BadInput, match=r"line 1: .*Save it as UTF-8"):
        plan_of(CLEAN.encode("shift_jis"))


def test_an_overlong_list_is_refused_before_the_rest_is_parsed():
    with pytest.raises(BadInput, match="line 2: This list passes the limit"):
        read_document(b"name: a\nbs: [" + b"1," * 120_000 + b"`")
