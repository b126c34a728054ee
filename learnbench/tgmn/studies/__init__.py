"""The studies of the TGMN paper: ablation, embeddings and complexity."""
