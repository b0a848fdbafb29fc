"""A client for Runeward's REST API."""

from .client import Client
from .errors import Denied, Forbidden, Pending, Refused, RunewardError

__all__ = ["Client", "Denied", "Forbidden", "Pending", "Refused", "RunewardError"]
