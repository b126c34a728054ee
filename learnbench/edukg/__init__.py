"""The EduKG pipeline: from a PDF of slides to a stored concept graph."""
