//! The readers of `hopscope import`. They are part of the binary, which has no library, so their source is
//! included here, with stand-ins for the two types that they take from the rest of it.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the reading half is used")]

#[path = "../../crates/hopscope/src/transfer"]
mod transfer {
    pub mod read;
    pub mod request;
    pub mod trace_record;

    pub mod annotations {
        #[derive(serde::Deserialize)]
        pub struct RunAnnotations {
            trace_id: hopscope_model::TraceId,
            annotations: Vec<hopscope_model::Annotation>,
        }
    }
}

mod api {
    #[derive(Debug, thiserror::Error)]
    pub enum ApiError {
        #[error(transparent)]
        Archive(#[from] hopscope_ingest::ArchiveError),
        #[error("{0}")]
        Internal(String),
    }

    impl ApiError {
        pub fn internal(message: impl ToString) -> Self {
            Self::Internal(message.to_string())
        }
    }
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut send = |item| {
        if let transfer::read::Item::Request(request) = item {
            hopscope_fuzz::ingest(request.signal, request.encoding, &request.encode());
        }
        Ok(())
    };
    transfer::read::read(&mut &file[..], &mut send).unwrap();
});
