"""A stand-in for a CUDA card, as far as choosing a device asks about it."""

from types import SimpleNamespace


def mock_card(monkeypatch):
    """It works until `has_kernels` is turned off. torch calls it available either way."""
    import torch

    card, ones = SimpleNamespace(has_kernels=True), torch.ones

    def ones_on_card(*shape, device=None, **options):
        is_on_card = str(device).startswith("cuda")
        if is_on_card and not card.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return ones(*shape, device=None if is_on_card else device, **options)

    monkeypatch.setattr(torch, "ones", ones_on_card)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    return card
