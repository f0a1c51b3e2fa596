//! The names that one model goes by.

/// Every name that finds this lower-case model id: with and without its providers, and its snapshot.
pub fn model_spellings(model: &str) -> impl Iterator<Item = &str> {
    const MAX_PREFIXES: usize = 8;
    let bytes = model.as_bytes();
    // A dot ends a provider in `us.anthropic.claude`, but not in `gpt-4.1`.
    let ends_provider = move |at: usize| {
        let between_letters = || at > 0 && bytes[at - 1].is_ascii_alphabetic() && bytes[at + 1].is_ascii_alphabetic();
        bytes[at] == b'/' || (bytes[at] == b'.' && between_letters())
    };
    let prefixes = (0..bytes.len().saturating_sub(1)).rev().filter(move |at| ends_provider(*at)).take(MAX_PREFIXES);
    prefixes.map(|at| at + 1).chain([0]).flat_map(|start| {
        let name = &model[start..];
        let unversioned = without_version(name);
        [Some(name), unversioned, without_snapshot(unversioned.unwrap_or(name))].into_iter().flatten()
    })
}

/// Bedrock adds `-v1:0`.
fn without_version(name: &str) -> Option<&str> {
    without_suffix(name, "-v#:#")
}

fn without_snapshot(name: &str) -> Option<&str> {
    let shapes = ["-####-##-##", "-########", "@########", "-##-####", "-####", "-##-##", "-00#", "@00#", "-latest"];
    shapes.into_iter().find_map(|shape| without_suffix(name, shape))
}

/// In `shape`, `#` stands for a digit.
fn without_suffix<'a>(name: &'a str, shape: &str) -> Option<&'a str> {
    let (stem, suffix) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
    let fits = |(found, wanted): (u8, u8)| if wanted == b'#' { found.is_ascii_digit() } else { found == wanted };
    suffix.bytes().zip(shape.bytes()).all(fits).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(name: &str, model: &str) -> bool {
        model_spellings(model).any(|spelling| spelling == name)
    }

    #[test]
    fn a_name_finds_snapshots_and_providers_but_not_siblings() {
        for model in ["gpt-4.1", "gpt-4.1-2025-04-14", "openai/gpt-4.1", "openrouter/openai/gpt-4.1-2025-04-14"] {
            assert!(finds("gpt-4.1", model), "{model}");
        }
        for model in ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929"] {
            assert!(finds("claude-sonnet-4-5", model), "{model}");
            assert!(!finds("claude-sonnet-4", model), "{model}");
        }
        assert!(!finds("gpt-4.1", "gpt-4.1-mini"));
        assert!(!finds("gpt-4", "gpt-4.1"));
        assert!(!finds("1", "gpt-4.1"));
        assert!(!finds("gpt-4.1-2025-04-14", "gpt-4.1"));
    }
}
