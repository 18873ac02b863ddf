//! Asking the built queue plugin, through its C interface.

use std::sync::LazyLock;

use mpiscope_abi::debugger::QueuePlugin;
use mpiscope_inspect::Target;

use crate::{in_words, product};

/// `libmpiscope_msgq.so`, loaded once.
pub fn queue_plugin() -> &'static QueuePlugin {
    static PLUGIN: LazyLock<QueuePlugin> =
        LazyLock::new(|| QueuePlugin::load(&product("libmpiscope_msgq.so")).unwrap());
    &PLUGIN
}

/// What the plugin says of a target, in the words of `truth.h`, or its error.
pub fn ask_plugin(target: &dyn Target) -> Result<Vec<String>, String> {
    let listed = queue_plugin()
        .attach(target, None)
        .and_then(|reader| reader.walk());
    Ok(in_words(&listed.map_err(|error| error.to_string())?))
}
