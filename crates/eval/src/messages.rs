//! Reading and shortening the text of messages.

use hopscope_model::{Message, MessagePart};

pub(crate) fn plain(role: &str, text: &str) -> Message {
    Message { role: role.into(), name: None, parts: vec![MessagePart::Text { content: text.into() }] }
}

pub(crate) fn is_system(message: &Message) -> bool {
    matches!(message.role.as_str(), "system" | "developer")
}

/// `None` if there is nothing but space.
pub(crate) fn text_of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Option<String> {
    let texts = messages.into_iter().flat_map(|message| &message.parts).filter_map(|part| match part {
        MessagePart::Text { content } => Some(content.as_str()),
        _ => None,
    });
    filled(texts.collect::<Vec<_>>().join("\n"))
}

pub(crate) fn filled(text: String) -> Option<String> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// The id, name and arguments of each tool call.
pub(crate) fn tool_calls(messages: &[Message]) -> impl Iterator<Item = (Option<&str>, &str, &str)> {
    messages.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
        MessagePart::ToolCall { id, name, arguments } => Some((id.as_deref(), name.as_str(), arguments.as_str())),
        _ => None,
    })
}

/// What an answer says, or else the tools that it calls.
pub(crate) fn output_of(messages: &[Message]) -> Option<String> {
    let calls = || tool_calls(messages).map(|(_, name, arguments)| format!("{name}({arguments})")).collect::<Vec<_>>();
    text_of(messages).or_else(|| filled(calls().join("\n")))
}

pub(crate) fn last_request(messages: &[Message]) -> Option<String> {
    messages.iter().rev().filter(|message| message.role == "user").find_map(|message| text_of([message]))
}

/// About `bytes` of the text: its start and its end, with a mark between them.
pub(crate) fn abridged(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(bytes * 2 / 3), text.ceil_char_boundary(text.len() - bytes / 3));
    format!("{} […{} bytes left out…] {}", &text[..head], tail - head, &text[tail..])
}

/// At most `most` items, from both ends.
pub(crate) fn both_ends<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let (head, rest) = items.split_at(items.len().min(most / 2));
    head.iter().chain(&rest[rest.len().saturating_sub(most - head.len())..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_both_ends_and_whole_characters() {
        assert_eq!(abridged("热泵在寒冷地区的效率", 10), "热泵 […21 bytes left out…] 率");
        assert_eq!(both_ends(&[1, 2, 3, 4, 5], 3).collect::<Vec<_>>(), [&1, &4, &5]);
        assert_eq!(both_ends(&[1, 2], 9).count(), 2);
    }
}
