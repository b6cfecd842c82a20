"""What came of looking for a target."""

from typing import Literal

Status = Literal["found", "not_found", "unreadable"]
"""`not_found`: the model says that the target is not in view. `unreadable`: no answer could be read."""
