"""Model: column encoding, nets and target decoding in one object, and its file."""

from nanoprop.model.model import Model

__all__ = ["Model"]
