//! Structs made of 64-bit words, which the recorder writes natively and the decoder parses safely.

use crate::Address;
use crate::model::Tally;

/// A `repr(C)` type that is a whole number of words, with no padding.
pub trait Record: Sized {
    /// Takes one from the front of `words`. `None` if they run out or hold no valid value.
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self>;
}

/// Defines structs and enums that are [`Record`]s.
macro_rules! records {
    () => {};
    ($(#[$meta:meta])* struct $name:ident $(<$parameter:ident>)? {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub struct $name $(<$parameter>)? {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $(<$parameter: Record>)? Record for $name $(<$parameter>)? {
            fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
                Some(Self { $($field: Record::parse(words)?,)* })
            }
        }
        records!($($rest)*);
    };
    ($(#[$meta:meta])* enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident,)*
    } $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(u64)]
        pub enum $name {
            #[default]
            $($(#[$variant_meta])* $variant,)*
        }

        impl Record for $name {
            fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
                [$(Self::$variant),*].get(usize::try_from(words.next()?).ok()?).copied()
            }
        }
        records!($($rest)*);
    };
}
pub(super) use records;

impl Record for u64 {
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        words.next()
    }
}

impl Record for i64 {
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        words.next().map(u64::cast_signed)
    }
}

impl Record for Address {
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        words.next().map(Self)
    }
}

impl Record for Tally {
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        let [count, tags, check] = Record::parse(words)?;
        Some(Self { count, tags, check })
    }
}

impl<T: Record + Copy + Default, const N: usize> Record for [T; N] {
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        let mut items = [T::default(); N];
        for item in &mut items {
            *item = T::parse(words)?;
        }
        Some(items)
    }
}

/// Text of at most `8 * WORDS` bytes, padded with NULs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Text<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Text<WORDS> {
    /// As much of `bytes` as fits.
    pub const fn new(bytes: &[u8]) -> Self {
        let mut words = [0; WORDS];
        let mut index = 0;
        while index < bytes.len() && index < 8 * WORDS {
            words[index / 8] |= (bytes[index] as u64) << (index % 8 * 8);
            index += 1;
        }
        Self(words)
    }

    /// The text, with invalid UTF-8 replaced.
    pub fn decode(&self) -> String {
        let bytes = self.0.iter().flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy_owned(bytes)
    }
}

impl<const WORDS: usize> Default for Text<WORDS> {
    fn default() -> Self {
        Self([0; WORDS])
    }
}

impl<const WORDS: usize> Record for Text<WORDS> {
    fn parse(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Record::parse(words).map(Self)
    }
}
