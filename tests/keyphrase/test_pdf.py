from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfWriter
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from learnbench import LearnbenchError
from learnbench.keyphrase.pdf.reader import read_pdf
from tests.pdf_fixtures import write_slides_pdf


def write_page(draw_page, path="input.pdf"):
    canvas = Canvas(path, pagesize=(800, 600))
    canvas.setFont("Helvetica", 20)
    draw_page(canvas)
    canvas.showPage()
    canvas.save()
    return Path(path)


def test_headers_footers_and_repeated_paragraphs_are_deduplicated():
    pdf_text = read_pdf(write_slides_pdf())
    for line in ("Autumn term", "Slide", "keeps each value"):
        assert pdf_text.text.count(line) == 1
    assert pdf_text.title == "Hash tables"
    assert pdf_text.pages[1] == "A hash table keeps each value in an array."
    assert pdf_text.pages[2] == f"{pdf_text.pages[1]}\nA hash function picks the slot."


def test_overprinted_glyphs_are_deduplicated_and_slanted_text_keeps_spaces():
    def draw_page(canvas):
        for dx, dy in [(0, 0), (0.4, 0), (0, 0.4), (0.4, 0.4)]:
            canvas.drawString(60 + dx, 400 + dy, "A full bookkeeping list")
        text = canvas.beginText()
        text.setTextTransform(1, 0, 0.33, 1, 60, 200)
        text.textOut("Never")
        canvas.drawText(text)
        canvas.drawString(60 + canvas.stringWidth("Never "), 200, "fill it")

    assert read_pdf(write_page(draw_page)).text == "A full bookkeeping list\n\nNever fill it"


def test_columns_are_read_in_order_including_figures_and_excluding_code():
    def draw_page(canvas):
        canvas.beginForm("right")
        canvas.setFont("Helvetica", 20)
        canvas.drawString(450, 400, "A queue gives the oldest")
        canvas.drawString(450, 376, "item first.")
        canvas.endForm()
        canvas.doForm("right")
        canvas.drawString(60, 400, "A stack gives the newest")
        canvas.drawString(60, 376, "item next.")
        canvas.drawString(60, 150, "© 2020 A University")
        canvas.setFont("Courier", 20)
        canvas.drawString(60, 250, "items.pop()")

    expected = "A stack gives the newest item next.\n\nA queue gives the oldest item first."
    assert read_pdf(write_page(draw_page)).text == expected


def test_bullets_are_separate_paragraphs_with_wrapped_lines_joined():
    def draw_page(canvas):
        canvas.drawString(60, 500, "- dynamic memory allocation")
        canvas.drawString(60, 476, "- routes are spread by the Border")
        canvas.drawString(75, 452, "Gateway Protocol")
        canvas.drawString(60, 300, "Linux is licensed under the GPL")
        canvas.drawString(900, 300, "Parked off the page")

    assert read_pdf(write_page(draw_page)).pages[0].splitlines() == [
        "dynamic memory allocation",
        "routes are spread by the Border Gateway Protocol",
        "Linux is licensed under the GPL",
    ]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_rotated_text_is_read(angle):
    def draw_page(canvas):
        canvas.translate(400, 300)
        canvas.rotate(angle)
        canvas.drawString(0, 0, "Hash tables")

    assert read_pdf(write_page(draw_page)).text == "Hash tables"


def test_fully_monospace_pdf_is_not_treated_as_code():
    def draw_page(canvas):
        canvas.setFont("Courier", 20)
        canvas.drawString(60, 250, "Typed notes")

    assert read_pdf(write_page(draw_page)).text == "Typed notes"


def write_modified_pdf(modify_writer):
    writer = PdfWriter(clone_from=write_slides_pdf())
    modify_writer(writer)
    writer.write("input.pdf")


def write_modified_bytes(modify_bytes):
    Path("input.pdf").write_bytes(modify_bytes(write_slides_pdf().read_bytes()))


def write_scanned_pdf():
    image = ImageReader(Image.new("L", (9, 9)))
    write_page(lambda canvas: canvas.drawImage(image, 0, 0, 800, 600))


def add_blank_pages(writer):
    for _ in range(2_000):
        writer.add_blank_page()


@pytest.mark.parametrize(
    ("write_file", "cause"),
    [
        (write_scanned_pdf, "scanned"),
        (lambda: write_modified_pdf(lambda writer: writer.encrypt("secret")), "encrypted"),
        (lambda: write_modified_bytes(lambda data: data[: len(data) * 3 // 4]), "truncated"),
        (lambda: write_modified_bytes(lambda _: b""), "empty"),
        (lambda: write_modified_bytes(lambda _: b"Hello"), "not a PDF"),
        (lambda: write_modified_bytes(lambda _: b"%PDF-1.4\nnoise\n%%EOF"), "damaged"),
        (lambda: write_page(lambda canvas: None), "no text"),
        (lambda: write_modified_pdf(add_blank_pages), "2,000 pages"),
        (lambda: None, "no such file"),
    ],
)
def test_unreadable_file_error_names_the_cause(write_file, cause):
    write_file()
    with pytest.raises(LearnbenchError, match=f"input.pdf: .*{cause}"):
        read_pdf(Path("input.pdf"))


def test_pdf_with_only_an_owner_password_is_read():
    write_modified_pdf(lambda writer: writer.encrypt("", "owner"))
    assert read_pdf(Path("input.pdf")).title == "Hash tables"
