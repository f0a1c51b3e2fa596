//! What the fuzz targets share: a request's way into packed parts and out again.

use std::sync::LazyLock;

use hopscope_ingest::{Archive, Contents, Decoder, Encoding, Packer, RedactionSettings, Signal};
use hopscope_model::{Origin, Part, Timestamp};

/// With the default redaction, and with all of it, which rewrites every span.
static DECODERS: LazyLock<[Decoder; 2]> = LazyLock::new(|| {
    let attributes = vec!["user.*".into()];
    let strict = RedactionSettings { emails: true, phones: true, cards: true, attributes, patterns: Vec::new() };
    [RedactionSettings::default(), strict].map(|settings| Decoder::new(&settings, None).unwrap())
});

/// Panics unless whatever is accepted can be opened, searched and exported, and the export is accepted too.
pub fn ingest(signal: Signal, encoding: Encoding, body: &[u8]) {
    let decoder = &DECODERS[body.len() % 2];
    let Ok(batch) = decoder.decode(signal, encoding, body.to_vec().into()) else { return };
    let parts = Packer::default().pack(&[batch], Timestamp(0), Origin::Live);
    parts.chunk_by(|a, b| a.trace_id == b.trace_id).for_each(|run| read_back(decoder, run));
}

fn read_back(decoder: &Decoder, parts: &[Part]) {
    let contents = Contents::of(parts);
    assert_eq!(contents.damaged_parts, 0);
    let mut archive = Archive::new(parts.to_vec(), Box::new(|_| Ok(Vec::new())));
    for span in &contents.spans {
        assert!(!archive.content(span.id).unwrap().unwrap().thinned);
    }
    archive.text().unwrap();
    archive.find("the user").unwrap();
    let mut accept = |signal, request: Vec<u8>| {
        assert_eq!(decoder.decode(signal, Encoding::Protobuf, request.into()).unwrap().rejections(), []);
    };
    archive.export(&mut accept).unwrap();
}
