import pytest

from tests.golden.outputs import EXPECTED, outputs_of
from tests.golden.studies import STUDIES


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_its_golden_result_markdown_and_terminal_output(name, tmp_path):
    for file, text in outputs_of(name, tmp_path).items():
        advice = f"If this change to {file} is meant, run `make golden` and read the diff."
        assert text == (EXPECTED / file).read_text(encoding="utf-8"), advice
