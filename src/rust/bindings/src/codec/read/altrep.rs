//! Building an ALTREP vector, after checking the state that R would take on trust.

use super::attributes;
use crate::codec::altrep::{is_plain, sequence_in, Class};
use crate::codec::api::*;
use crate::codec::format::*;
use crate::codec::refusal::{damaged, Checked};
use crate::codec::stream::assemble;
use crate::r::{Kind, Sexp};

pub struct Description {
    name: Sexp,
    package: Sexp,
    code: i32,
    pub class: Option<Class>,
}

impl Description {
    /// From a pairlist of the class's name, its package, and the type of its vectors.
    pub unsafe fn of(list: Sexp) -> Checked<Self> {
        match first_three(list) {
            Some([name, package, code])
                if [name, package].map(code_of) == [SYMBOL; 2]
                    && is_plain(code, Kind::INTEGER, 1) =>
            {
                Ok(Self {
                    name,
                    package,
                    code: INTEGER_ELT(code, 0),
                    class: Class::named(name, package),
                })
            }
            _ => damaged!("the class of an ALTREP vector"),
        }
    }

    /// `state` and the attributes in `list` are protected.
    #[inline(never)]
    pub unsafe fn build(self, flags: Flags, state: Sexp, list: Sexp) -> Checked<Sexp> {
        if !self.accepts(state) || !attributes::is_named_pairlist(list) {
            return damaged!("the state of an ALTREP vector");
        }
        if list.is_null() && !flags.has(IS_S4 | IS_OBJECT) {
            let quickly = match (self.class, self.code) {
                (Some(Class::Sequence), INTEGERS) => sequence_in(state).map(|state| colon(state)),
                (Some(Class::DeferredStrings), _) => deferred_strings(state),
                _ => None,
            };
            if let Some(vector) = quickly {
                return Ok(vector);
            }
        }
        let start = [ALTREP_ITEM | flags.0 & (IS_OBJECT | IS_S4), PAIRLIST];
        let kind = [PAIRLIST, INTEGERS, 1, self.code, NIL];
        let item = [&start[..], &PART, &[PAIRLIST], &PART, &kind, &PART, &PART];
        let vector = Rf_protect(assemble(&item, &[self.name, self.package, state, list]));
        if self.class.is_none() && !vector.is_altrep() && vector.len() == 0 {
            // R makes do with an empty vector if it cannot load the package. This says why not.
            let load = symbol(c"loadNamespace");
            evaluate(Rf_lang2(load, Rf_ScalarString(PRINTNAME(self.package))));
        }
        let flags = Flags(self.code | flags.0 & IS_S4);
        attributes::each(list, |name, value| {
            attributes::check(vector, flags, name, value)
        })?;
        Rf_unprotect(1);
        Ok(vector)
    }

    /// The classes of other packages answer for themselves.
    unsafe fn accepts(&self, state: Sexp) -> bool {
        let [name, package] = [self.name, self.package].map(|name| text_of(PRINTNAME(name)));
        let pair_with =
            |integers| code_of(state) == PAIRLIST && is_plain(CDR(state), Kind::INTEGER, integers);
        match self.class {
            _ if !matches!(self.code, LOGICALS | INTEGERS..=STRINGS | LIST | RAWS) => false,
            Some(Class::Sequence) => sequence_in(state).is_some_and(|[count, first, step]| {
                let largest = match (name, self.code) {
                    (b"compact_intseq", INTEGERS) => f64::from(i32::MAX),
                    (b"compact_realseq", DOUBLES) => 2f64.powi(53),
                    _ => return false,
                };
                let fits = |x: f64| x.fract() == 0.0 && x.abs() <= largest;
                let counts = count.fract() == 0.0 && (1.0..=2f64.powi(52)).contains(&count);
                counts && step.abs() == 1.0 && fits(first) && fits(first + (count - 1.0) * step)
            }),
            Some(Class::DeferredStrings) => {
                pair_with(1) && matches!(code_of(CAR(state)), INTEGERS | DOUBLES)
            }
            Some(Class::Wrapper) => pair_with(2) && code_of(CAR(state)) == self.code,
            // A vector that maps a file has its path, two sizes and four settings.
            None if package == b"base" && name.starts_with(b"mmap_") => first_three(state)
                .is_some_and(|[path, sizes, settings]| {
                    is_plain(path, Kind::STRING, 1)
                        && is_plain(sizes, Kind::DOUBLE, 2)
                        && is_plain(settings, Kind::INTEGER, 4)
                }),
            // Of this package's classes, only that of a device matrix is ever written.
            None => package != b"Rmpi.rs" || name == b"device_values",
        }
    }
}

unsafe fn first_three(mut list: Sexp) -> Option<[Sexp; 3]> {
    let mut next = || {
        let cell = (code_of(list) == PAIRLIST).then_some(list)?;
        list = CDR(cell);
        Some(CAR(cell))
    };
    Some([next()?, next()?, next()?])
}

/// What `as.character` gives, if this process would format the numbers as the writer's would.
unsafe fn deferred_strings(state: Sexp) -> Option<Sexp> {
    let is_bare = |x| !flags_of(x).0.has(HAS_ATTRIBUTES | IS_S4);
    // Any attribute of the option is a decimal mark other than the point.
    let penalty = |state| {
        let option = (code_of(state) == PAIRLIST).then(|| CDR(state))?;
        (is_plain(option, Kind::INTEGER, 1) && is_bare(option)).then(|| INTEGER_ELT(option, 0))
    };
    let wanted = penalty(state).filter(|_| is_bare(CAR(state)))?;
    let strings = Rf_coerceVector(CAR(state), Kind::STRING.0);
    (strings.is_altrep() && penalty(R_altrep_data1(strings))? == wanted).then_some(strings)
}

unsafe fn colon([count, first, step]: [f64; 3]) -> Sexp {
    let ends = [first, first + (count - 1.0) * step];
    let [first, last] = ends.map(|end| Rf_protect(Rf_ScalarInteger(end as i32)));
    let sequence = evaluate(Rf_lang3(symbol(c":"), first, last));
    Rf_unprotect(2);
    sequence
}
