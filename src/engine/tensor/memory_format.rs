//! PyTorch's named layouts.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryFormat {
    Contiguous,
    ChannelsLast,
    ChannelsLast3d,
    Preserve,
}

impl MemoryFormat {
    pub(crate) const ALL: [Self; 4] = [Self::Contiguous, Self::ChannelsLast, Self::ChannelsLast3d, Self::Preserve];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Contiguous => "contiguous_format",
            Self::ChannelsLast => "channels_last",
            Self::ChannelsLast3d => "channels_last_3d",
            Self::Preserve => "preserve_format",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| format.name() == name)
            .or((name == "contiguous").then_some(Self::Contiguous))
    }

    /// The channels-last format of this rank, if it has one.
    pub(crate) fn channels_last(rank: usize) -> Option<Self> {
        [(4, Self::ChannelsLast), (5, Self::ChannelsLast3d)]
            .into_iter()
            .find_map(|(r, format)| (r == rank).then_some(format))
    }
}

impl fmt::Display for MemoryFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "torch.{}", self.name())
    }
}
