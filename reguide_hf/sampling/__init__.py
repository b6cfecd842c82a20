"""A view and an instruction in, a model's answers out."""

from .base import Completion, Request, Sampler

__all__ = ["Completion", "Request", "Sampler"]
