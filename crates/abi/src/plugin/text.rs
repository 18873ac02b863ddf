//! Text in the fixed arrays of the C structs.

use std::ffi::c_char;
use std::fmt::{self, Write};

/// Replaces the contents of a C array with `text`, as [`TextField`] writes it.
pub fn set_text(array: &mut [c_char], text: &str) {
    // A field never fails: what does not fit is cut.
    let _ = TextField::new(array).write_str(text);
}

/// Writes into a C array, which stays NUL-terminated.
///
/// What does not fit is cut between characters. Control characters become `?`, because debuggers
/// pass these texts straight to a terminal or a line-based protocol.
pub struct TextField<'a> {
    rest: &'a mut [c_char],
}

impl<'a> TextField<'a> {
    /// Empties the array.
    pub fn new(array: &'a mut [c_char]) -> Self {
        array.fill(0);
        let room = array.len().saturating_sub(1);
        Self {
            rest: &mut array[..room],
        }
    }

    fn push(&mut self, text: &str) {
        let length = text.floor_char_boundary(self.rest.len());
        let (filled, rest) = std::mem::take(&mut self.rest).split_at_mut(length);
        for (slot, byte) in filled.iter_mut().zip(text.bytes()) {
            *slot = byte as c_char;
        }
        if length == text.len() {
            self.rest = rest;
        }
    }
}

impl Write for TextField<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            self.push(text);
        } else {
            self.push(&text.replace(char::is_control, "?"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(pieces: &[&str]) -> Vec<u8> {
        let mut array = [b'#' as c_char; 6];
        let mut field = TextField::new(&mut array);
        pieces
            .iter()
            .for_each(|piece| field.write_str(piece).unwrap());
        array.map(|byte| byte as u8).to_vec()
    }

    #[test]
    fn text_is_cut_between_characters_and_stays_terminated() {
        assert_eq!(written(&["abc", "defg"]), b"abcde\0");
        assert_eq!(written(&["abcd", "é", "f"]), b"abcd\0\0");
    }

    #[test]
    fn control_characters_do_not_reach_the_debugger() {
        assert_eq!(written(&["\x1b[\n\u{9b}"]), b"?[??\0\0");
    }
}
