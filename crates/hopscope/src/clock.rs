//! The time of day, which the libraries take as an argument.

use hopscope_model::Timestamp;

pub fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}
