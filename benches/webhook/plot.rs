//! The bar chart in `docs/performance.md`.

const COLOURS: [&str; 3] = ["#9aa0a6", "#1a73e8", "#e8710a"];
const LEFT: usize = 130;
const WIDTH: f64 = 440.0;

/// An SVG with a group of three bars for each call.
pub fn bars(series: [&str; 3], groups: &[(&str, [f64; 3])]) -> String {
    let longest = groups.iter().flat_map(|(_, values)| values).copied().fold(0.0, f64::max);
    let height = 50 + groups.len() * 62;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {height}" width="640" font-family="sans-serif" font-size="12">"#
        ),
        format!(
            r#"<rect width="640" height="{height}" fill="white"/><text x="10" y="23" font-weight="bold">CPU µs per call</text>"#
        ),
    ];
    let bar = |x: usize, y: usize, width: f64, colour: &str, label: &str| {
        let (text_x, text_y) = (x as f64 + width + 5.0, y + 11);
        format!(
            r#"<rect x="{x}" y="{y}" width="{width:.0}" height="14" fill="{colour}"/><text x="{text_x:.0}" y="{text_y}">{label}</text>"#
        )
    };
    lines.extend((0..3).map(|index| bar(LEFT + index * 130, 12, 14.0, COLOURS[index], series[index])));
    for (row, (name, values)) in groups.iter().enumerate() {
        let top = 46 + row * 62;
        lines.push(format!(r#"<text x="10" y="{}">{name}</text>"#, top + 27));
        for (index, value) in values.iter().enumerate() {
            lines.push(bar(LEFT, top + index * 16, value / longest * WIDTH, COLOURS[index], &format!("{value:.1}")));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
