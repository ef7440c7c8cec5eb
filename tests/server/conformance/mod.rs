//! Replays the outcomes recorded from PyTorch.
