"""Sentence embeddings, which need the extra `embeddings` only when a text is embedded."""
