//! What a secret looks like.

use std::ops::Range;

use regex::Regex;
use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;

use super::{MARK, RedactionSettings, SettingsError};

/// Keys and tokens that their issuers mark with a prefix.
const TOKEN: &str = concat!(
    r"(?:sk-|xai-|pplx-|glpat-|xox[abeprs]-|lsv2_|github_pat_|tvly-)[A-Za-z0-9_-]{16,}",
    r"|(?:[sr]k_live_|sk_test_|gsk_|hf_|gh[pousr]_|whsec_)[A-Za-z0-9]{16,}",
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_.-]{20,}",
    r"|eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
);
/// The start of a word, which in encoded text may follow an escape.
const WORD_START: &str = r"(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[0-9A-Fa-f]{4}|%[0-9A-Fa-f]{2})";
const BEARER: &str = r"(?:[Bb]earer|BEARER) +(?<secret>[A-Za-z0-9._~+/=-]{16,})";
const PRIVATE_KEY_LABEL: &str = r"[A-Z ]*PRIVATE KEY(?: BLOCK)?-----";
const URL_PASSWORD: &str = r#"://[^\s:/@"'\\]*:(?<secret>[^\s/@"'\\\[]+)@"#;
/// How the names of keys with secret values end. `_` stands for any separator or none.
const SECRET_KEYS: &[&str] = &[
    "authorization",
    "api_key",
    "password",
    "client_secret",
    "secret_key",
    "secret_access_key",
    "private_key",
    "access_token",
    "refresh_token",
    "auth_token",
    "session_token",
    "header_cookie",
    "set_cookie",
];
/// Each credential holds one of these. They are picked to be rare in prose, since that sets the speed of the scan.
const TRIGGERS: &[&str] = &[
    "sk-", "sk_", "k_live_", "xai-", "pplx-", "glpat-", "xox", "v2_", "b_pat_", "vly-", "hf_", "ghp_", "gho_", "ghu_",
    "ghs_", "ghr_", "whsec_", "AKIA", "ASIA", "AIza", "ya29.", "eyJ", "earer ", "EARER ", "KEY", "Key", "_key", "-key",
    ".key", "ikey", "zation", "ZATION", "sword", "SWORD", "cret", "CRET", "s_token", "h_token", "n_token", "-token",
    "Token", "TOKEN", "okie", "://",
];

pub struct Rule {
    regex: Regex,
    /// Tells a secret from other text of its shape.
    confirm: fn(&str) -> bool,
}

impl Rule {
    fn new(pattern: &str, confirm: fn(&str) -> bool) -> Result<Self, SettingsError> {
        Ok(Self { regex: compile(pattern, Regex::new)?, confirm })
    }

    /// Each match, or its group `secret` if it has one.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        // Captures allocate, and most text has no match.
        let matches = self.regex.is_match(text).then(|| self.regex.captures_iter(text)).into_iter().flatten();
        matches
            .filter_map(|captures| captures.name("secret").or(captures.get(0)))
            .filter(|found| !found.is_empty() && (self.confirm)(found.as_str()))
            .map(|found| found.range())
    }
}

fn compile<T>(pattern: &str, new: fn(&str) -> Result<T, regex::Error>) -> Result<T, SettingsError> {
    new(pattern).map_err(|cause| SettingsError { pattern: pattern.to_owned(), cause })
}

fn secret_key_pattern() -> String {
    format!("(?i-u:{})", SECRET_KEYS.join("|").replace('_', "[_.-]?"))
}

pub fn credentials() -> Result<Vec<Rule>, SettingsError> {
    let (label, keys) = (PRIVATE_KEY_LABEL, secret_key_pattern());
    let escape = r"\\+[nrt/]|\\+u00[23][BbDdFf]";
    let whole_key = format!(r"(?:[A-Za-z0-9+/=\s:,.-]|{escape})*?-----END {label}");
    let cut_off_key = format!(r"(?:[A-Za-z0-9+/=\r\n]|{escape})*");
    let assigned = r#"\\*["']? *[:=] *\\*["']?(?:(?i-u:bearer|basic|token) )?"#;
    Ok(vec![
        Rule::new(&format!("-----BEGIN {label}(?:{whole_key}|{cut_off_key})"), |_| true)?,
        Rule::new(&format!("{WORD_START}(?<secret>{TOKEN})"), looks_random)?,
        Rule::new(BEARER, looks_random)?,
        Rule::new(URL_PASSWORD, |_| true)?,
        Rule::new(&format!("{keys}{assigned}(?<secret>[A-Za-z0-9._~+/=!@#$%^*-]{{8,}})"), |value| {
            // Without a digit it is more likely code: `api_key = settings.key`.
            value.bytes().any(|byte| byte.is_ascii_digit()) || value.ends_with('=')
        })?,
    ])
}

pub fn requested(settings: &RedactionSettings) -> Result<Vec<Rule>, SettingsError> {
    let mut rules = Vec::new();
    if settings.emails {
        let address = r"[\p{Latin}0-9._%+-]+@[\p{Latin}0-9-]+(?:\.[\p{Latin}0-9-]+)*\.[A-Za-z]{2,}";
        rules.push(Rule::new(&format!(r"(?:\\[nrt])?(?<secret>{address})"), |_| true)?);
    }
    if settings.cards {
        let grouped = r"[2-6][0-9]{3}(?:(?:[ -][0-9]{4}){3}|[ -][0-9]{6}[ -][0-9]{4,5})";
        let number = format!(r"(?:^|[^A-Za-z0-9.]|\\[nrt])(?<secret>{grouped}|[2-6][0-9]{{12,18}})(?-u:\b)");
        rules.push(Rule::new(&number, passes_luhn)?);
    }
    if settings.phones {
        let international = r"\+[1-9](?:[ .()-]{0,2}[0-9]){7,14}";
        let north_american = r"(?:\([2-9][0-9]{2}\) ?|[2-9][0-9]{2}[.-])[0-9]{3}[.-][0-9]{4}";
        let with_trunk_zero = r"0[1-9][0-9]{1,3} [0-9]{3,4} ?[0-9]{3,4}";
        let number = format!(r"{WORD_START}(?<secret>{international}|{north_american}|{with_trunk_zero})(?-u:\b)");
        rules.push(Rule::new(&number, |_| true)?);
    }
    for pattern in &settings.patterns {
        rules.push(Rule::new(pattern, |_| true)?);
    }
    Ok(rules)
}

/// Which of the secret names a key ends in.
pub fn secret_name(key: &str) -> Option<&'static str> {
    SECRET_KEYS.iter().copied().find(|name| {
        let mut letters = key.bytes().rev().filter(u8::is_ascii_alphanumeric);
        let mut wanted = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
        wanted.all(|letter| letters.next().is_some_and(|found| found.eq_ignore_ascii_case(&letter)))
    })
}

/// Whether a value under a secret name is a secret.
pub fn is_secret_value(name: &str, value: &str) -> bool {
    let scheme = value.split_once(' ').map_or("", |(scheme, _)| scheme).to_ascii_lowercase();
    let has_scheme = matches!(&*scheme, "bearer" | "basic" | "token" | "digest" | "aws4-hmac-sha256");
    // The word has an everyday meaning too: {"prior_authorization": "approved"}.
    let is_everyday = name == "authorization" && !has_scheme && (value.len() < 16 || value.contains(' '));
    !value.is_empty() && value != MARK && !is_everyday
}

/// Words joined by hyphens do not.
fn looks_random(token: &str) -> bool {
    token.bytes().skip(1).any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
        || token.split(['-', '_', '.', '/']).any(|run| run.len() >= 20)
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10));
    let doubled = |(index, digit): (usize, u32)| if index % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    digits.enumerate().map(doubled).sum::<u32>() % 10 == 0
}

/// Finds the literal triggers at full speed, and looks closer only around them.
pub struct Screen {
    triggers: Prefilter,
    suspects: regex::bytes::Regex,
}

impl Screen {
    pub fn new() -> Result<Self, SettingsError> {
        let keys = secret_key_pattern();
        // Long tokens and passwords may run past the window, so their beginnings count as well.
        let openings = r#"eyJ[A-Za-z0-9_.-]{64}|://[^\s:/@"']*:[^\s/@"']{64}|://[^\s:/@"']{64}"#;
        let bearer = BEARER.replace("?<secret>", "");
        let suspects =
            format!("(?-u){TOKEN}|{bearer}|PRIVATE KEY|{URL_PASSWORD}|{openings}|{keys}(?:[^a-z ]| +[:=]|$)");
        Ok(Self {
            triggers: Prefilter::new(MatchKind::LeftmostFirst, TRIGGERS).expect("no trigger is empty"),
            suspects: compile(&suspects, regex::bytes::Regex::new)?,
        })
    }

    pub fn catches(&self, bytes: &[u8]) -> bool {
        const BEFORE: usize = 24;
        const STRIDE: usize = 32;
        const AFTER: usize = 140;
        let mut from = 0;
        while let Some(trigger) = self.triggers.find(bytes, (from..bytes.len()).into()) {
            let at = trigger.start;
            from = bytes.len().min(at + STRIDE);
            if self.suspects.is_match(&bytes[at.saturating_sub(BEFORE)..bytes.len().min(from + AFTER)]) {
                return true;
            }
        }
        false
    }
}
