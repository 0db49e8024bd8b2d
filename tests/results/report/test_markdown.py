from markdown_it import MarkdownIt

from flipbench.core.text import printable
from flipbench.results.report.markdown import render_markdown
from tests.results.report import studies


def inline_tokens(markdown):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return blocks, [token for block in blocks for token in block.children or ()]


def test_hostile_names_stay_text_in_their_own_cells(tmp_path):
    markdown = render_markdown(studies.hostile(tmp_path).result())
    blocks, inline = inline_tokens(markdown)
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert "html_block" not in {block.type for block in blocks}
    assert sum(block.type == "heading_open" for block in blocks) == 4
    assert {*map(printable, studies.HOSTILE)} <= {token.content.replace("\u2060", "") for token in inline}
    assert "@someone" not in markdown


def test_it_has_the_answer_the_verdicts_and_the_findings(tmp_path):
    markdown = render_markdown(studies.encryption(tmp_path).result())
    assert markdown.startswith("## encryption\n\nWith encryption on, 64 KiB random reads are 21% slower")
    assert "| Workload | 'off' | 'on' | Change | Interval | Rounds | Verdict | Note |" in markdown
    assert "- **fits-in-cache** (warning): The 4 GiB working set" in markdown
    assert "Raise working_set" in markdown


def test_a_large_study_fits_a_pull_requests_comment(tmp_path):
    result = studies.encryption(tmp_path).result()
    result.comparisons = [
        c.model_copy(update={"workload": f"{n:0200}"}) for n in range(750) for c in result.comparisons
    ]
    markdown = render_markdown(result)
    assert len(markdown) < 65_536
    assert "The 50 most notable of 7,500." in markdown
