//! Finds a text that one pattern matches and another does not, or shows that there is none.
//!
//! Both patterns run as automata, side by side, on ever longer texts. They have only so many pairs of states, so the
//! search comes to an end.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::{Input, MatchKind};

use crate::pattern::{self, Classes};

/// Bounds the time of one search, and the length of an example.
const MAX_STATES: usize = 300_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Search {
    Found(String),
    Impossible,
    GaveUp,
}

/// The shortest text of such a length that matches `wanted` and not `avoided`. The patterns are in Go's syntax.
pub fn find(wanted: Option<&str>, avoided: Option<&str>, lengths: RangeInclusive<usize>) -> Search {
    match (wanted, avoided) {
        _ if lengths.is_empty() => Search::Impossible,
        _ if *lengths.start() > MAX_STATES => Search::GaveUp,
        (None, None) => Search::Found("a".repeat(*lengths.start())),
        // The empty pattern matches every text, and this class none.
        _ => search([wanted.unwrap_or(""), avoided.unwrap_or(r"[^\s\S]")], lengths).unwrap_or(Search::GaveUp),
    }
}

fn search(patterns: [&str; 2], lengths: RangeInclusive<usize>) -> Option<Search> {
    let patterns = patterns.map(pattern::translate);
    let letters = alphabet(&patterns)?;
    let (mut wanted, mut avoided) = (Automaton::new(&patterns[0])?, Automaton::new(&patterns[1])?);
    // Each entry: the states, the text's length, and the entry and the letter that led here.
    let mut reached = vec![((wanted.start()?, avoided.start()?), 0, 0, ' ')];
    let mut seen = HashSet::new();
    for index in 0..MAX_STATES {
        let Some(&((one, other), length, ..)) = reached.get(index) else { return Some(Search::Impossible) };
        if lengths.contains(&length) && wanted.accepts(one)? && !avoided.accepts(other)? {
            let way_back = std::iter::successors(Some(index), |&index| Some(reached[index].2)).take(length);
            let backwards: Vec<char> = way_back.map(|index| reached[index].3).collect();
            return Some(Search::Found(backwards.into_iter().rev().collect()));
        }
        if length == *lengths.end() || other == State::Matched || matches!(one, State::At(id) if id.is_dead()) {
            continue;
        }
        for &letter in &letters {
            let states = (wanted.step(one, letter)?, avoided.step(other, letter)?);
            if seen.insert((states, (length + 1).min(*lengths.start()))) {
                reached.push((states, length + 1, index, letter));
            }
        }
    }
    None
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum State {
    At(LazyStateID),
    /// A pattern matches anywhere in a text, so what follows a match plays no part.
    Matched,
}

struct Automaton {
    dfa: DFA,
    cache: Cache,
}

impl Automaton {
    fn new(pattern: &str) -> Option<Self> {
        // Clearing a full cache would give the states new names, so that has to fail instead.
        let config =
            DFA::config().match_kind(MatchKind::All).cache_capacity(64 << 20).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build(pattern).ok()?;
        Some(Self { cache: dfa.create_cache(), dfa })
    }

    fn start(&mut self) -> Option<State> {
        self.dfa.start_state_forward(&mut self.cache, &Input::new("")).ok().map(State::At)
    }

    fn step(&mut self, state: State, letter: char) -> Option<State> {
        letter.encode_utf8(&mut [0; 4]).bytes().try_fold(state, |state, byte| {
            let State::At(id) = state else { return Some(state) };
            let next = self.dfa.next_state(&mut self.cache, id, byte).ok()?;
            Some(if next.is_match() { State::Matched } else { State::At(next) })
        })
    }

    fn accepts(&mut self, state: State) -> Option<bool> {
        let State::At(id) = state else { return Some(true) };
        Some(self.dfa.next_eoi_state(&mut self.cache, id).ok()?.is_match())
    }
}

/// One letter for each sort that the patterns tell apart, the most readable first.
fn alphabet([wanted, avoided]: &[String; 2]) -> Option<Vec<char>> {
    let parse = |pattern: &str| regex_syntax::parse(pattern).ok();
    // `(?m)$` and `\b` look at the last two.
    let classes = Classes::of(&[parse(wanted)?, parse(avoided)?, parse(r"\n")?, parse("[0-9A-Z_a-z]")?]);
    let readable = ('a'..='z').chain('1'..='9').chain('A'..='Z').chain(['-', '.']).chain('!'..='~');
    let letters = readable.chain([' ', 'é']).chain(BTreeSet::from_iter(classes.edges())).chain(['\0']);
    let mut sorts = HashSet::new();
    Some(letters.filter(|&letter| sorts.insert(classes.sort_of(letter))).collect())
}
