//! The types that each function takes and gives.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Type;
use crate::Feature;

/// Who has a function.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Availability {
    Always,
    With(Feature),
    RulesFiles,
}

/// Each line reads `NAMES : PARAMETERS > RESULT`, and may end in `for TYPES`, which stand for `T` in turn. `A` and `B`
/// stand for any type. A method's name starts with a dot, and its receiver is the first parameter.
#[rustfmt::skip]
const TABLE: [(Availability, &str); 7] = [
    (Availability::Always, "
        _?_:_ : bool A A > A
        _&&_ _||_ : bool bool > bool
        !_ @not_strictly_false : bool > bool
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
        _[_] : list(A) int > A
        _[_] : map(A,B) A > B
        _[_] : optional(list(A)) int > optional(A)
        _[_] : optional(map(A,B)) A > optional(B)
        _[?_] : T int > optional(A) for list(A) optional(list(A))
        _[?_] : T A > optional(B) for map(A,B) optional(map(A,B))
        @in : A T > bool for list(A) map(A,B)
        @insert : map(A,B) A B > map(A,B)
        @insert : map(A,B) map(A,B) > map(A,B)
        size .size : T > int for bytes list(A) map(A,B) string
        type : A > type
        dyn : A > dyn
        bool : T > bool for bool string
        bytes : T > bytes for bytes string
        double : T > double for double int string uint
        duration : T > duration for duration int string
        int : T > int for int double duration string timestamp uint
        string : T > string for string bool bytes double duration int timestamp uint
        timestamp : T > timestamp for timestamp int string
        uint : T > uint for uint double int string
        .getFullYear .getMonth .getDayOfYear .getDayOfMonth .getDate .getDayOfWeek : timestamp > int
        .getFullYear .getMonth .getDayOfYear .getDayOfMonth .getDate .getDayOfWeek : timestamp string > int
        .getHours .getMinutes .getSeconds .getMilliseconds : T > int for timestamp duration
        .getHours .getMinutes .getSeconds .getMilliseconds : timestamp string > int
        .contains .endsWith .startsWith matches .matches : string string > bool
        .charAt .substring : string int > string
        .substring : string int int > string
        .indexOf .lastIndexOf : list(A) A > int
        .indexOf .lastIndexOf : string string > int
        .indexOf .lastIndexOf : string string int > int
        .lowerAscii .upperAscii .trim strings.quote : string > string
        .replace : string string string > string
        .replace : string string string int > string
        .split .findAll : string string > list(string)
        .split .findAll : string string int > list(string)
        .find : string string > string
        .format : string list(dyn) > string
        .join : list(string) > string
        .join : list(string) string > string
        .isSorted : list(T) > bool for int uint double bool duration timestamp string bytes
        .min .max : list(T) > T for int uint double bool duration timestamp string bytes
        .sum : list(T) > T for int uint double duration
        sets.contains sets.equivalent sets.intersects : list(A) list(A) > bool
        optional.none : > optional(A)
        optional.of optional.ofNonZeroValue : A > optional(A)
        .hasValue : optional(A) > bool
        .value : optional(A) > A
        .or : optional(A) optional(A) > optional(A)
        .orValue : optional(A) A > A
        url : string > url
        isURL isQuantity : string > bool
        .getScheme .getHost .getHostname .getPort .getEscapedPath : url > string
        .getQuery : url > map(string,list(string))
        quantity : string > quantity
        sign .asInteger : quantity > int
        .isInteger : quantity > bool
        .asApproximateFloat : quantity > double
        .isGreaterThan .isLessThan : quantity quantity > bool
        .compareTo : quantity quantity > int
        .add .sub : quantity T > quantity for quantity int"),
    (Availability::With(Feature::IpLibrary), "
        ip : string > ip
        cidr : string > cidr
        isIP isCIDR ip.isCanonical : string > bool
        .family : ip > int
        .isUnspecified .isLoopback .isLinkLocalMulticast .isLinkLocalUnicast .isGlobalUnicast : ip > bool
        .containsIP : cidr T > bool for string ip
        .containsCIDR : cidr T > bool for string cidr
        .ip : cidr > ip
        .prefixLength : cidr > int
        .masked : cidr > cidr
        string : T > string for ip cidr"),
    (Availability::With(Feature::FormatLibrary), "
        format.byte format.date format.datetime format.labelValue format.qualifiedName format.uri format.uuid : > format
        format.dns1035Label format.dns1123Label format.dns1123Subdomain : > format
        format.dns1035LabelPrefix format.dns1123LabelPrefix format.dns1123SubdomainPrefix : > format
        format.named : string > optional(format)
        .validate : format string > optional(list(string))"),
    (Availability::With(Feature::NewerOptionals), "
        .first .last : list(A) > optional(A)
        optional.unwrap .unwrapOpt : list(optional(A)) > list(A)"),
    (Availability::With(Feature::SemverLibrary), "
        semver : string > semver
        semver : string bool > semver
        isSemver : string > bool
        isSemver : string bool > bool
        .isGreaterThan .isLessThan : semver semver > bool
        .compareTo : semver semver > int
        .major .minor .patch : semver > int"),
    (Availability::With(Feature::ListLibrary), "
        .slice : list(A) int int > list(A)
        .flatten : list(list(A)) > list(A)
        .flatten : list(dyn) int > list(dyn)
        .reverse .distinct : list(A) > list(A)
        lists.range : int > list(int)
        .sort : list(T) > list(T) for int uint double bool duration timestamp string bytes
        .sortBy : list(A) list(T) > list(A) for int uint double bool duration timestamp string bytes"),
    (Availability::RulesFiles, "
        json.decode : string > dyn
        json.encode : A > string
        .sign : quantity > int
        string : semver > string"),
];

pub(crate) struct Overload {
    pub parameters: Vec<Type<'static>>,
    pub(super) result: Type<'static>,
    pub(super) availability: Availability,
}

pub(super) fn of(function: &str) -> &'static [Overload] {
    static ALL: LazyLock<HashMap<&str, Vec<Overload>>> = LazyLock::new(|| {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for (availability, line) in TABLE.iter().flat_map(|(who, lines)| lines.lines().map(move |line| (*who, line))) {
            let Some((names, rest)) = line.split_once(" : ") else { continue };
            let (signature, choices) = rest.split_once(" for ").unwrap_or((rest, "dyn"));
            for (name, choice) in names.split_whitespace().flat_map(|name| choices.split(' ').map(move |it| (name, it)))
            {
                let mut parameters =
                    Vec::from_iter(signature.split(' ').filter(|word| *word != ">").map(|word| read(word, choice)));
                let result = parameters.pop().expect("each line has a result");
                all.entry(name).or_default().push(Overload { parameters, result, availability });
            }
        }
        all
    });
    ALL.get(function).map_or(&[], Vec::as_slice)
}

fn read(word: &'static str, choice: &'static str) -> Type<'static> {
    match word.strip_suffix(')').and_then(|word| word.split_once('(')) {
        Some(("map", inner)) => Type::Named("map", inner.splitn(2, ',').map(|part| read(part, choice)).collect()),
        Some((container, inner)) => read(inner, choice).inside(container),
        None => match word {
            "T" => read(choice, choice),
            "A" => Type::Variable(0),
            "B" => Type::Variable(1),
            "dyn" => Type::Dyn,
            name => Type::named(name),
        },
    }
}
