//! Every function: the types that it takes and gives, who has it, and which library evaluates it.

use std::sync::LazyLock;

use self::Availability::{Always, RulesFiles, With};
use super::{
    Library, conversions, formats, json, lists, network, operators, optionals, quantity, strings, time, urls, versions,
};
use crate::Feature;

/// Who has a function.
#[derive(Clone, Copy)]
pub(in crate::cel) enum Availability {
    Always,
    With(Feature),
    RulesFiles,
}

/// One line of the [`TABLE`], for one of its names.
pub(in crate::cel) struct Signature {
    pub name: &'static str,
    pub parameters: Vec<&'static str>,
    pub result: &'static str,
    /// The types that stand for `T`.
    pub choices: &'static str,
    pub availability: Availability,
    /// `None` for syntax and for the steps of macros, which only the checker takes for calls.
    pub(super) library: Option<Library>,
}

pub(in crate::cel) static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for (library, availability, lines) in TABLE {
        for (names, rest) in lines.lines().filter_map(|line| line.split_once(" : ")) {
            let (types, choices) = rest.split_once(" for ").unwrap_or((rest, "dyn"));
            let (parameters, result) = types.split_once("> ").expect("each line has a result");
            for name in names.split_whitespace() {
                let parameters = parameters.split_whitespace().collect();
                all.push(Signature { name, parameters, result, choices, availability, library });
            }
        }
    }
    all
});

/// Each line reads `NAMES : PARAMETERS > RESULT`, and may end in `for TYPES`, which stand for `T` in turn. `A` and `B`
/// stand for any type. A method's name starts with a dot, and its receiver is the first parameter.
#[rustfmt::skip]
const TABLE: [(Option<Library>, Availability, &str); 19] = [
    (None, Always, "
        _?_:_ : bool A A > A
        _&&_ _||_ : bool bool > bool
        @not_strictly_false : bool > bool
        _[_] : list(A) int > A
        _[_] : map(A,B) A > B
        _[_] : optional(list(A)) int > optional(A)
        _[_] : optional(map(A,B)) A > optional(B)
        _[?_] : T int > optional(A) for list(A) optional(list(A))
        _[?_] : T A > optional(B) for map(A,B) optional(map(A,B))
        @insert : map(A,B) A B > map(A,B)
        @insert : map(A,B) map(A,B) > map(A,B)
        .or : optional(A) optional(A) > optional(A)
        .orValue : optional(A) A > A"),
    (None, With(Feature::ListLibrary), "
        .sortBy : list(A) list(T) > list(A) for int uint double bool duration timestamp string bytes"),
    (Some(operators::call), Always, "
        !_ : bool > bool
        _==_ _!=_ : A A > bool
        _<_ _<=_ _>_ _>=_ : T T > bool for bool int uint double string bytes timestamp duration
        _<_ _<=_ _>_ _>=_ : int T > bool for double uint
        _<_ _<=_ _>_ _>=_ : uint T > bool for double int
        _<_ _<=_ _>_ _>=_ : double T > bool for int uint
        _+_ : T T > T for bytes double duration int list(A) string uint
        _+_ : duration timestamp > timestamp
        _+_ _-_ : timestamp duration > timestamp
        _-_ : T T > T for double duration int uint
        _-_ : timestamp timestamp > duration
        _*_ _/_ : T T > T for double int uint
        _%_ : T T > T for int uint
        -_ : T > T for double int
        @in : A T > bool for list(A) map(A,B)
        size .size : T > int for bytes list(A) map(A,B) string"),
    (Some(conversions::call), Always, "
        bool : T > bool for bool string
        bytes : T > bytes for bytes string
        double : T > double for double int string uint
        dyn : A > dyn
        int : T > int for int double duration string timestamp uint
        string : T > string for string bool bytes double duration int timestamp uint
        type : A > type
        uint : T > uint for uint double int string"),
    (Some(conversions::call), With(Feature::IpLibrary), "string : T > string for ip cidr"),
    (Some(conversions::call), RulesFiles, "string : semver > string"),
    (Some(lists::call), Always, "
        .indexOf .lastIndexOf : list(A) A > int
        .isSorted : list(T) > bool for int uint double bool duration timestamp string bytes
        .max .min : list(T) > T for int uint double bool duration timestamp string bytes
        sets.contains sets.equivalent sets.intersects : list(A) list(A) > bool
        .sum : list(T) > T for int uint double duration"),
    (Some(strings::call), Always, "
        .contains .endsWith matches .matches .startsWith : string string > bool
        .charAt .substring : string int > string
        .substring : string int int > string
        .find : string string > string
        .findAll .split : string string > list(string)
        .findAll .split : string string int > list(string)
        .format : string list(dyn) > string
        .indexOf .lastIndexOf : string string > int
        .indexOf .lastIndexOf : string string int > int
        .join : list(string) > string
        .join : list(string) string > string
        .lowerAscii strings.quote .trim .upperAscii : string > string
        .replace : string string string > string
        .replace : string string string int > string"),
    (Some(lists::call), With(Feature::ListLibrary), "
        .distinct .reverse : list(A) > list(A)
        .flatten : list(list(A)) > list(A)
        .flatten : list(dyn) int > list(dyn)
        lists.range : int > list(int)
        .slice : list(A) int int > list(A)
        .sort : list(T) > list(T) for int uint double bool duration timestamp string bytes"),
    (Some(optionals::call), With(Feature::NewerOptionals), "
        .first .last : list(A) > optional(A)
        optional.unwrap .unwrapOpt : list(optional(A)) > list(A)"),
    (Some(optionals::call), Always, "
        .hasValue : optional(A) > bool
        optional.none : > optional(A)
        optional.of optional.ofNonZeroValue : A > optional(A)
        .value : optional(A) > A"),
    (Some(time::call), Always, "
        duration : T > duration for duration int string
        timestamp : T > timestamp for timestamp int string
        .getDate .getDayOfMonth .getDayOfWeek .getDayOfYear .getFullYear .getMonth : timestamp > int
        .getDate .getDayOfMonth .getDayOfWeek .getDayOfYear .getFullYear .getMonth : timestamp string > int
        .getHours .getMilliseconds .getMinutes .getSeconds : T > int for timestamp duration
        .getHours .getMilliseconds .getMinutes .getSeconds : timestamp string > int"),
    (Some(network::call), With(Feature::IpLibrary), "
        cidr : string > cidr
        .containsCIDR : cidr T > bool for string cidr
        .containsIP : cidr T > bool for string ip
        .family : ip > int
        ip : string > ip
        .ip : cidr > ip
        ip.isCanonical isCIDR isIP : string > bool
        .isGlobalUnicast .isLinkLocalMulticast .isLinkLocalUnicast .isLoopback .isUnspecified : ip > bool
        .masked : cidr > cidr
        .prefixLength : cidr > int"),
    (Some(urls::call), Always, "
        .getEscapedPath .getHost .getHostname .getPort .getScheme : url > string
        .getQuery : url > map(string,list(string))
        isURL : string > bool
        url : string > url"),
    (Some(quantity::call), Always, "
        .add .sub : quantity T > quantity for quantity int
        .asApproximateFloat : quantity > double
        .asInteger sign : quantity > int
        .compareTo : quantity quantity > int
        .isGreaterThan .isLessThan : quantity quantity > bool
        .isInteger : quantity > bool
        isQuantity : string > bool
        quantity : string > quantity"),
    (Some(quantity::call), RulesFiles, ".sign : quantity > int"),
    (Some(versions::call), With(Feature::SemverLibrary), "
        .compareTo : semver semver > int
        .isGreaterThan .isLessThan : semver semver > bool
        isSemver : string > bool
        isSemver : string bool > bool
        .major .minor .patch : semver > int
        semver : string > semver
        semver : string bool > semver"),
    (Some(formats::call), With(Feature::FormatLibrary), "
        format.byte format.date format.datetime format.labelValue format.qualifiedName format.uri format.uuid : > format
        format.dns1035Label format.dns1123Label format.dns1123Subdomain : > format
        format.dns1035LabelPrefix format.dns1123LabelPrefix format.dns1123SubdomainPrefix : > format
        format.named : string > optional(format)
        .validate : format string > optional(list(string))"),
    (Some(json::call), RulesFiles, "
        json.decode : string > dyn
        json.encode : A > string"),
];
