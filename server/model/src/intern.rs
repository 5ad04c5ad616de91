use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use foldhash::fast::RandomState;

const LONGEST: usize = 256;
const MOST_REMEMBERED: usize = 4096;

thread_local! {
    static RECENT: RefCell<HashSet<Arc<String>, RandomState>> = RefCell::default();
}

/// Shares a text that many resources repeat, such as a property's name, with its recent equals.
pub fn intern(text: String) -> Arc<String> {
    if text.len() > LONGEST {
        return Arc::new(text);
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.get(&text) {
            return known.clone();
        }
        if recent.len() == MOST_REMEMBERED {
            recent.clear();
        }
        let text = Arc::new(text);
        recent.insert(text.clone());
        text
    })
}
