import re
import runpy

from hermes_superpowers.core import processes
from support.tools import ROOT


def test_generated_references_are_current():
    pages = runpy.run_path(str(ROOT / "references/generate.py"))["render_pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run `make references`"


def test_links_between_pages_resolve():
    pages = processes.check_output(
        ["git", "ls-files", ":(glob)*.md", "docs/*.md", "references/*.md"], cwd=ROOT, timeout=60
    )
    links = [
        (ROOT / page, target)
        for page in pages.splitlines()
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", (ROOT / page).read_text(encoding="utf-8"))
    ]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []
