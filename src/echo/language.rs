//! Choosing a language by `Accept-Language`.

/// Browsers send a handful; the bound keeps a huge header cheap.
const MOST_RANGES: usize = 64;

/// The available language that the header prefers, or `None` for the default greeting.
///
/// For each range, best first: the range itself, then its shorter forms (`de-CH` takes `de`), then a longer tag
/// (`pt` takes `pt-BR`). A range with `q=0` rules out the tags that it covers, unless they are asked for by name.
pub(super) fn choose<'a>(header: &str, available: &'a [String]) -> Option<&'a str> {
    let mut ranges: Vec<(&str, f32)> = header.split(',').take(MOST_RANGES).filter_map(parse_range).collect();
    ranges.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    let (wanted, refused) = ranges.split_at(ranges.partition_point(|&(_, quality)| quality > 0.0));
    let tags = || available.iter().map(String::as_str);
    let tolerated = || tags().filter(|tag| !refused.iter().any(|(range, _)| covers(range, tag)));
    wanted.iter().take_while(|(range, _)| *range != "*").find_map(|(range, _)| {
        tags()
            .find(|tag| tag.eq_ignore_ascii_case(range))
            .or_else(|| tolerated().filter(|tag| covers(tag, range)).max_by_key(|tag| tag.len()))
            .or_else(|| tolerated().find(|tag| covers(range, tag)))
    })
}

fn parse_range(item: &str) -> Option<(&str, f32)> {
    let Some((range, weight)) = item.split_once(';') else {
        return Some((item.trim(), 1.0));
    };
    let quality = weight.trim().strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse().ok()?;
    (0.0..=1.0).contains(&quality).then_some((range.trim(), quality))
}

/// Whether `longer` is `shorter`, or `shorter` with more subtags.
fn covers(shorter: &str, longer: &str) -> bool {
    longer
        .split_at_checked(shorter.len())
        .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(shorter) && (rest.is_empty() || rest.starts_with('-')))
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn the_header_picks_a_language() {
        let available = ["de", "ko", "pt-BR", "zh", "zh-Hant"].map(String::from);
        for (header, expected) in [
            ("", None),
            ("ko", Some("ko")),
            ("KO-kr", Some("ko")),
            ("kok", None),
            ("pt", Some("pt-BR")),
            ("zh-Hant-TW", Some("zh-Hant")),
            ("fr, de;q=0.5, ko;q=0.8", Some("ko")),
            ("de, ko", Some("de")),
            ("ko;q=0", None),
            ("ko-KR, ko;q=0", None),
            ("pt-BR, pt;q=0", Some("pt-BR")),
            ("*, ko;q=0.5", None),
            ("ko;q=NaN, ko;q=7, ;;, de ; q=0.1", Some("de")),
            ("../greeting", None),
        ] {
            assert_eq!(choose(header, &available), expected, "{header}");
        }
    }
}
