"""This process's part in a run that `accelerate launch` or `torchrun` started."""

import os
from datetime import timedelta

import torch

# A process that has done its share waits for the slowest, however long that takes.
PATIENCE = timedelta(days=30)


def process_device() -> str | None:
    """The accelerator that is this process's own. None if it runs alone, or there is no accelerator."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or not torch.accelerator.is_available():
        return None
    index = int(os.environ.get("LOCAL_RANK", 0)) % torch.accelerator.device_count()
    return f"{torch.accelerator.current_accelerator()}:{index}"


class Processes:
    def __init__(self) -> None:
        self.count = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0)) if self.count > 1 else 0
        self.is_main = self.rank == 0

    def wait_for_all(self) -> None:
        if self.count > 1:
            from accelerate import PartialState

            PartialState(cpu=not torch.accelerator.is_available(), timeout=PATIENCE).wait_for_everyone()
