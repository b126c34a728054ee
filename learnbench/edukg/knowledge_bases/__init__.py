"""Link phrases to concepts in FOLDOC or DBpedia."""
