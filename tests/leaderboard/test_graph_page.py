"""The Concept graphs page of a writable leaderboard, in Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect

from learnbench import GraphStore
from learnbench.edukg.store import Origin
from tests.helpers import make_sample_graph
from tests.leaderboard.servers import run_leaderboard
from tests.pdf_fixtures import write_slides_pdf


def open_slides_tab(page, learner):
    page.get_by_label("Your name", exact=True).fill(learner)
    page.keyboard.press("Enter")
    page.get_by_role("tab", name="Slides").click()


def test_learner_explores_a_graph_and_marks_persist_across_restart_and_rebuild(browser):
    GraphStore().save(make_sample_graph(), Origin("", ""))
    script = "<script>alert(1)</script>"
    with run_leaderboard(browser) as site:
        page = site.open_page("graphs")
        page.get_by_label(script, exact=True).click()
        expect(page.get_by_role("heading", name=script)).to_be_visible()
        expect(page.get_by_text(f"All about <b>{script}</b>.")).to_be_visible()
        link = page.get_by_role("link", name="Read the full article")
        expect(link).to_have_attribute("href", "https://example.org/a")
        expect(page.get_by_label("*books*", exact=True)).to_be_visible()
        page.locator("button", has_text="Category").click()
        expect(page.get_by_label("*books*", exact=True)).to_have_count(0)
        open_slides_tab(page, "O'Neil")
        expect(page.get_by_text("C++ is **old**")).to_be_visible()
        page.get_by_role("button", name="Did not understand").first.click()
        expect(page.get_by_text("Related: O'Reilly. No slide mentions it.")).to_be_visible()
    GraphStore().save(make_sample_graph(title="Rebuilt"), Origin("", ""))
    with run_leaderboard(browser) as site:
        page = site.open_page("graphs")
        open_slides_tab(page, "o'neil")
        slides_panel = page.get_by_role("tabpanel", name="Slides")
        expect(slides_panel.get_by_text("Slides 1-2 of Week 1: <i>'s *best*.")).to_be_visible()
        page.get_by_role("tab", name="Class").click()
        expect(page.locator("td")).to_have_text(["C++", "1", "0", "1-2"])


def test_upload_builds_a_graph_or_shows_the_error(browser, data_mirror, tagger):
    Path("cut.pdf").write_bytes(write_slides_pdf().read_bytes()[:900])
    expected_messages = {"cut": re.compile(r"cut\.pdf.*truncated"), "hashing": "Stored hashing"}
    with run_leaderboard(browser) as site:
        page = site.open_page("graphs")
        for file_stem, expected_message in expected_messages.items():
            page.locator("input[type=file]").set_input_files(f"{file_stem}.pdf")
            name_input = page.get_by_label("Name", exact=True)
            expect(name_input).to_have_attribute("placeholder", file_stem)
            page.get_by_role("button", name="Build the graph").click()
            expect(page.get_by_text(expected_message)).to_be_visible()
        expect(page.get_by_label("hash function", exact=True)).to_be_visible()
