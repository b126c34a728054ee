"""Train and store a KT model, then predict answers and mastery for a log."""
