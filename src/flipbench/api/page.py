"""The page at the root of `flipbench serve`."""

from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader

from flipbench.api.local_backend import FILES_PATH
from flipbench.api.models import StudyPage
from flipbench.results.bundle import layout


def render_page(page: StudyPage, query: dict[str, list[str]]) -> str:
    template = Environment(loader=PackageLoader("flipbench.api"), autoescape=True).get_template("studies.html")
    older = page.next and urlencode(query | {"after": [page.next]}, doseq=True)
    return template.render(studies=page.studies, older=older, files=FILES_PATH, report=layout.REPORT)
