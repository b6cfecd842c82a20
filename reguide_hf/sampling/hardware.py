"""What the CPU at hand is good at."""

import torch

_FEATURES = torch.cpu.get_capabilities()
HAS_AMX = bool(_FEATURES.get("amx_bf16"))
HAS_X86_BF16 = HAS_AMX or bool(_FEATURES.get("avx512_bf16"))


def best_cpu_dtype() -> torch.dtype:
    """bfloat16 is four times as fast as float32 with hardware support, and far slower without it."""
    return torch.bfloat16 if HAS_X86_BF16 else torch.float32
