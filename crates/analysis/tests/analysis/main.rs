//! Analysis through its public interface: on drawings of runs, and on the recordings of the corpus.

mod accounting;
mod comparing;
mod corpus;
mod drawing;
mod findings;
mod hops;
mod laws;
mod lifecycle;
mod links;
mod time;
