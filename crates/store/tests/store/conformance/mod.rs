//! What every backend must do. Each check takes an empty one.

pub mod keeping;
pub mod listing;
pub mod removing;
pub mod sql;
pub mod statistics;

use std::sync::Arc;

use hopscope_store::{Backend, Store};

/// Makes a test of each check. `$open` gives an empty backend, and whatever must outlive it.
macro_rules! conformance_tests {
    ($open:path $(, #[$attribute:meta])?) => {
        conformance_tests! { $open, [$(#[$attribute])?]:
            keeping::projects_are_apart,
            keeping::parts_are_kept_once_and_in_order,
            keeping::changes_miss_no_run,
            keeping::records_replace_their_last_version,
            keeping::settling_is_as_putting_again,
            keeping::documents_are_read_by_range,
            keeping::a_copy_is_whole_in_both_directions,
            listing::lists_agree_with_filters_in_every_order,
            listing::totals_are_capped,
            listing::the_largest_of_many_come_first,
            listing::a_cursor_from_elsewhere_is_invalid,
            listing::phrases_find_their_candidates,
            listing::threads_and_suggestions,
            statistics::statistics_equal_a_recount,
            statistics::absurd_numbers_leave_no_trace,
            removing::erased_runs_stay_gone,
            removing::expired_runs_can_return,
            removing::thinning_takes_only_bodies,
            removing::common_bodies_last_as_long_as_one_of_their_parts,
            sql::views_agree_with_the_runs,
            sql::views_have_the_documented_columns,
            sql::only_reading_views_is_allowed,
        }
    };
    ($open:path, $attributes:tt: $($module:ident::$check:ident,)*) => {
        $(conformance_tests! { $open, $attributes, $module::$check })*
    };
    ($open:path, [$($attribute:tt)*], $module:ident::$check:ident) => {
        #[test]
        $($attribute)*
        fn $check() {
            let (backend, _keep) = $open();
            $crate::conformance::$module::$check(&*backend);
        }
    };
}

pub fn store(backend: &dyn Backend) -> Arc<dyn Store> {
    backend.project(&Default::default()).unwrap()
}
