"""The concept-weighting task: knowledge bases, materials, the contract and the protocol."""
