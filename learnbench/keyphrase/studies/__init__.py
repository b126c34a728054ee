"""The EduKG paper's studies of keyphrase extraction."""
