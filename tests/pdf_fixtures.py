"""Write PDFs of slides for the tests."""

from pathlib import Path

from reportlab.pdfgen.canvas import Canvas

HASHING_SLIDES = [
    ["Hash tables"],
    ["A hash table keeps each value in an array."],
    ["A hash table keeps each value in an array.", "A hash function picks the slot."],
    ["What if two keys share a slot?", "Such a collision goes in a linked list."],
]


def write_slides_pdf(path="hashing.pdf", slides=HASHING_SLIDES, **options):
    """Write one page per slide, with a header and a numbered footer. Slide 1 is the title."""
    canvas = Canvas(str(path), pagesize=(800, 600), **options)
    for slide_number, lines in enumerate(slides, start=1):
        canvas.setFont("Helvetica", 12)
        canvas.drawString(40, 575, "Autumn term")
        canvas.drawString(700, 20, f"Slide {slide_number} of {len(slides)}")
        canvas.setFont("Helvetica", 40 if slide_number == 1 else 22)
        for line_index, line in enumerate(lines):
            canvas.drawString(60, 480 - 52 * line_index, line)
        canvas.showPage()
    canvas.save()
    return Path(path)
