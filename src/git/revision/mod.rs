//! Names for objects, and the shape of history.

mod ancestry;
mod descent;
mod describe;
mod marks;
mod names;
mod prefix;
mod range;
mod ref_set;
mod resolve;
mod search;

pub use super::refspecs::map_refspec;
pub use ancestry::{History, LazyHistory, is_ancestor, merge_bases, range};
pub use descent::{Descents, Lenders};
pub use describe::{DescribeOptions, Describer, describe_with};
pub use marks::{logged_ref, push_ref, push_remote, substitute};
pub use names::{
    RULES, abbreviate, abbreviate_to, abbreviation_length, asked_digits, expand_ref, meanings, shorten_ref,
    shorten_ref_among, shorten_ref_loosely, tracking_ref, upstream,
};
pub use prefix::objects_beginning;
pub use range::{Relatives, relatives_of, split_range};
pub use ref_set::RefSet;
pub use resolve::{Miss, locate, require, resolve, resolve_as, resolve_preferring, tree_and_path};

fn number(digits: &[u8]) -> Option<usize> {
    digits.iter().all(u8::is_ascii_digit).then(|| str::from_utf8(digits).ok()?.parse().ok())?
}
