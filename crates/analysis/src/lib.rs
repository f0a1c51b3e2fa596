//! Works out a run's tree, cost, hops and findings from its spans.
