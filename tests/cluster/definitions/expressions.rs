//! Generated CEL rules, most of them well typed.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::Value;

/// By type, the ways to make a value of it: Boolean, String, Int, Double, List of strings, Numbers, Map of strings, Optional
/// string. `#S` is a hole for a string, and `#B:xS` one for a boolean in which the string `x` is bound.
#[rustfmt::skip]
const WAYS: [(char, &str); 8] = [
    ('B', "#S == #S; #S != #S; #S < #S; #I > #I; #I <= #D; #D == #D; #L == #L; #M != #M; #O == #O; (#B && #B); (#B || #B); !(#B); \
           (#B ? #B : #B); #S in #L; #S in #M; #I in #N; #S.startsWith(#S); #S.endsWith(#S); #S.contains(#S); #S.matches('^a+(b|c)*$'); \
           #S.matches(#S); matches(#S, 'a'); #L.all(x, #B:xS); #L.exists(y, #B:yS); #L.exists_one(x, #B:xS); #L.existsOne(x, #B:xS); \
           #M.all(k, #B:kS); #N.exists(n, #B:nI); #L.all(i, x, #B:iI:xS); #M.exists(k, v, #B:kS:vS); #L.isSorted(); #O.hasValue(); \
           sets.contains(#L, #L); sets.equivalent(#N, #N); sets.intersects(#L, #L); isURL(#S); isQuantity(#S); isIP(#S); isSemver(#S); \
           url(#S) == url(#S); quantity(#S) == quantity('1'); quantity(#S).isLessThan(quantity('1Gi')); ip(#S) == ip('::1'); \
           ip.isCanonical(#S); cidr('10.0.0.0/8').containsIP(#S); cidr(#S).containsCIDR(cidr(#S).masked()); semver(#S) == semver(#S); \
           format.dns1123Label().validate(#S).hasValue(); format.named(#S).hasValue(); type(#S) == string; dyn(#S) == dyn(#I); \
           duration(#S) > duration('1m'); timestamp(#S) < timestamp('2024-01-01T00:00:00Z'); duration('1 day') > duration(#I); \
           bytes(#S) < b'ab'; #S == null; #O != null; dyn(#L).all(x, #B:xS); [#S, #I] == []; [dyn(#S), dyn(#I)] != []; \
           [#L].exists(z, #B:zL); [[], #N].all(z, size(z) > 0); bool(#S); self == oldSelf"),
    ('S', "(#S + #S); (#B ? #S : #S); #L[#I]; #M[#S]; #M.key; #S.lowerAscii(); #S.trim(); #S.substring(1); #S.charAt(0); \
           #S.replace('a', 'bb'); #S.replace('ab', 'c'); #S.replace(#S, #S); #S.find('[0-9]+'); #L.join(); #L.join(#S); #L.max(); string(#I); \
           string(bytes(#S)); strings.quote(#S); '%s'.format([#S]); '%s of %d'.format([#S, #I]); '%.2f%%'.format([#D]); \
           '%s %s'.format([#L]); #O.orValue(#S); #O.value(); url(#S).getHost(); string(ip(#S)); dyn(#S)"),
    ('I', "size(#S); size(#L); #M.size(); (#I + #I); (#I * 2); -(#I); #N[0]; #N.sum(); #N.min(); #L.indexOf(#S); #S.indexOf(#S); \
           int(#S); int(#D); (#B ? 1 : 0); quantity(#S).asInteger(); sign(quantity(#S)); quantity(#S).sign(); int('1x')"),
    ('D', "double(#I); (#D / 2.0); (#D + #D); #N.map(n, #D:nI).sum()"),
    ('L', "[#S]; [#S, #S]; [?#O]; (#L + #L); (#B ? #L : []); #S.split(','); #S.split(#S, 2); #S.findAll('a'); #L.filter(x, #B:xS); \
           #L.map(y, #S:yS); #M.map(k, #B:kS, #S:kS); #M.transformList(k, v, #S:kS:vS); [#O].unwrapOpt(); #L.reverse()"),
    ('N', "[#I, #I]; #L.map(x, #I:xS); #N.filter(n, #B:nI); (#N + [1])"),
    ('M', "{#S: #S}; {'a': #S, ?'b': #O}; (#B ? #M : {}); #M.transformMap(k, v, #S:kS:vS); #L.transformMapEntry(i, x, {x: #S:xS})"),
    ('O', "optional.of(#S); optional.ofNonZeroValue(#S); #M[?#S]; #M.?key; #L[?0]; #O.or(#O); #O.optMap(w, #S:wS); \
           #O.optFlatMap(w, #O:wS); #L.first(); (#B ? #O : optional.none())"),
];

#[rustfmt::skip]
const LITERALS: [(char, &str); 8] = [
    ('B', "true"), ('S', "'ab'"), ('I', "2"), ('D', "1.5"), ('L', "['a', 'bcd']"), ('N', "[1, 2, 3]"), ('M', "{'key': 'a'}"), ('O', "optional.of('a')"),
];

/// A rule for a value of this schema.
pub fn about(schema: &Value, random: &mut StdRng) -> String {
    let mut known = Vec::new();
    reachable(schema, "self".into(), 3, &mut known);
    make('B', random.random_range(1..=3), &known, random)
}

fn make(wanted: char, depth: usize, known: &[(char, String)], random: &mut StdRng) -> String {
    let wanted = if random.random_ratio(1, 40) { WAYS.choose(random).unwrap().0 } else { wanted };
    let of_type = |all: &[(char, &'static str)]| all.iter().find(|(kind, _)| *kind == wanted).unwrap().1;
    if depth == 0 {
        let fitting =
            Vec::from_iter(known.iter().filter(|(kind, _)| *kind == wanted).map(|(_, source)| source.as_str()));
        let innermost = fitting.last().filter(|_| random.random_ratio(1, 3));
        return innermost
            .or(fitting.choose(random))
            .filter(|_| random.random_ratio(5, 6))
            .map_or(of_type(&LITERALS), |it| it)
            .into();
    }
    let mut parts = of_type(&WAYS).split("; ").choose(random).unwrap().split('#');
    let mut source = String::from(parts.next().unwrap());
    for part in parts {
        let (mut rest, mut known) = (&part[1..], known.to_vec());
        while let [b':', name @ b'a'..=b'z', kind, ..] = *rest.as_bytes() {
            known.retain(|(_, other)| other.as_bytes() != [name]);
            known.push((kind.into(), char::from(name).into()));
            rest = &rest[3..];
        }
        let depth = if random.random_ratio(1, 3) { 0 } else { depth - 1 };
        source += &(make(part.as_bytes()[0].into(), depth, &known, random) + rest);
    }
    source
}

/// The values that a rule can select, with their types.
fn reachable(schema: &Value, source: String, depth: usize, known: &mut Vec<(char, String)>) {
    let properties = schema["properties"].as_object().into_iter().flatten().filter(|_| depth > 0);
    for (name, property) in properties {
        let field = name.replace('-', "__dash__");
        known.push(('B', format!("has({source}.{field})")));
        known.extend((property["type"] == "string").then(|| ('O', format!("{source}.?{field}"))));
        reachable(property, format!("{source}.{field}"), depth - 1, known);
    }
    match (schema["type"].as_str(), schema["items"]["type"].as_str()) {
        (Some("string"), _) => known.push(('S', source)),
        (Some("integer"), _) => known.push(('I', source)),
        (Some("number"), _) => known.push(('D', source)),
        (Some("boolean"), _) => known.push(('B', source)),
        (None, _) => known.extend([('S', source.clone()), ('I', source)]),
        (_, Some("string")) => known.push(('L', source)),
        (_, Some("integer")) => known.push(('N', source)),
        (_, Some(_)) if depth > 0 => {
            reachable(&schema["items"], format!("{source}[0]"), depth - 1, known);
            let mut inner = Vec::new();
            reachable(&schema["items"], "item".into(), 1, &mut inner);
            known.extend(
                inner
                    .into_iter()
                    .filter(|(kind, _)| *kind == 'S')
                    .map(|(_, field)| ('L', format!("{source}.map(item, {field})"))),
            );
        }
        _ => known.extend((schema["additionalProperties"]["type"] == "string").then_some(('M', source))),
    }
}
