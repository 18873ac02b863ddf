//! The texts behind error codes.
//!
//! The interface passes an error as a number alone, yet a useful message names an object and an
//! address. So each new text gets a new number, and the latest are kept in static memory.

use std::ffi::{CStr, c_char, c_int};
use std::sync::{Mutex, PoisonError};

use mpiscope_abi::sys::mqs_first_user_code;

const KEPT: usize = 64;
const MAX_LENGTH: usize = 511;
const FORGOTTEN: &CStr = c"no such error, or one so old that its text is no longer kept";

#[derive(Clone, Copy)]
struct Message {
    code: c_int,
    text: [u8; MAX_LENGTH + 1],
}

struct Messages {
    ring: [Message; KEPT],
    count: u16,
}

static MESSAGES: Mutex<Messages> = Mutex::new(Messages {
    ring: [Message {
        code: 0,
        text: [0; MAX_LENGTH + 1],
    }; KEPT],
    count: 0,
});

/// Gives a text a code, or finds the one that it has.
pub fn keep(message: &str) -> c_int {
    let mut message = &message[..message.floor_char_boundary(MAX_LENGTH)];
    if message.len() + char::MAX_LEN_UTF8 > MAX_LENGTH {
        // The cut must not leave half of a format's `%%`.
        message = message.trim_end_matches('%');
    }
    let mut text = [0; MAX_LENGTH + 1];
    text[..message.len()].copy_from_slice(message.as_bytes());

    let mut messages = MESSAGES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(same) = messages.ring.iter().find(|kept| kept.text == text) {
        return same.code;
    }
    let serial = messages.count;
    let code = mqs_first_user_code + c_int::from(serial);
    messages.ring[usize::from(serial) % KEPT] = Message { code, text };
    messages.count = serial.wrapping_add(1);
    code
}

/// A C string that is always readable, and keeps its text for the next 63 new messages.
pub fn text(code: c_int) -> *const c_char {
    let messages = MESSAGES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = messages.ring.iter().find(|kept| kept.code == code);
    let kept = kept.filter(|_| code >= mqs_first_user_code);
    kept.map_or(FORGOTTEN.as_ptr(), |kept| kept.text.as_ptr().cast())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(code: c_int) -> &'static CStr {
        // SAFETY: `text` gives a C string in static memory.
        unsafe { CStr::from_ptr(text(code)) }
    }

    #[test]
    fn a_code_never_comes_to_mean_another_error() {
        let first = keep("first");
        assert_eq!((keep("first"), read(first)), (first, c"first"));
        let later: Vec<_> = (0..KEPT).map(|index| keep(&index.to_string())).collect();
        assert_eq!(
            (read(later[0]), read(first), read(0)),
            (c"0", FORGOTTEN, FORGOTTEN)
        );

        let cut = read(keep(&format!("{}%%", "x".repeat(MAX_LENGTH - 1))));
        assert_eq!(cut.to_bytes().last(), Some(&b'x'));
    }
}
