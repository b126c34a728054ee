"""The keyphrase task: corpora, tagging, the extractor contract and the protocol."""
