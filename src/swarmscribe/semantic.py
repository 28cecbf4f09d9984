"""An embedder that runs on this machine. It needs the extra `semantic`."""

from ._base.embedding import LocalEmbedder

__all__ = ["LocalEmbedder"]
