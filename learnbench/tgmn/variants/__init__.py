"""The TGMN configurations that the paper compares. A variant runs only if named in --model."""
