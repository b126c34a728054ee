"""Extract keyphrases from a user's text."""
