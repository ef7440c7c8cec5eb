//! A screen and its question, which is all that an address holds.

/// What begins the name of a field that gives a symbol its value, as in `size.seq=512`.
pub(super) const SIZE_PREFIX: &str = "size.";
/// The tokens of a sequence that come at once. No input has this size, so it is not among a model's symbols.
pub(super) const PROMPT: &str = "prompt";
/// The most symbols that an address gives values to.
pub(super) const MAX_SIZE_FIELDS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Screen {
    Start,
    Model,
    Fit,
    Memory,
    Request,
    Tensors,
}

impl Screen {
    pub(super) const ALL: [Self; 6] = [Self::Start, Self::Model, Self::Fit, Self::Memory, Self::Request, Self::Tensors];

    /// Its path, without the leading slash.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Start => "",
            Self::Model => "model",
            Self::Fit => "fit",
            Self::Memory => "memory",
            Self::Request => "request",
            Self::Tensors => "tensors",
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Start => "Models",
            Self::Model => "Overview",
            Self::Fit => "Does it fit?",
            Self::Memory => "Where does it go?",
            Self::Request => "Try a request",
            Self::Tensors => "Tensors",
        }
    }

    /// Links are relative, so that a proxy may serve the page under a path of its own.
    pub(super) fn link(self) -> String {
        format!("./{}", self.name())
    }

    fn has_field(self, name: &str) -> bool {
        let (names, has_sizes): (&[&str], _) = match self {
            Self::Start => (&["after"], false),
            Self::Model => (&["model"], false),
            Self::Fit => (&["model", "memory", "runtime", "dtype", "cache_dtype"], true),
            Self::Memory => (&["model", "find", "page"], true),
            Self::Request => (&["model", "inputs"], false),
            Self::Tensors => (&["tensor", "expand", "program"], false),
        };
        names.contains(&name) || (has_sizes && name.starts_with(SIZE_PREFIX))
    }
}

#[derive(Clone)]
pub(super) struct Address {
    pub(super) screen: Screen,
    /// Each name is one of the screen's and comes once. No value is blank.
    fields: Vec<(String, String)>,
}

impl Address {
    pub(super) fn of(screen: Screen) -> Self {
        Self { screen, fields: Vec::new() }
    }

    /// A field that the screen lacks is dropped, so that no link repeats it. Of two values the later one counts, which
    /// lets a button stand in for a field before it.
    pub(super) fn parse(screen: Screen, query: &str) -> Self {
        let mut address = Self::of(screen);
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            let is_one_too_many = name.starts_with(SIZE_PREFIX) && address.sizes().count() == MAX_SIZE_FIELDS;
            if screen.has_field(&name) && !is_one_too_many {
                address = address.with(&name, &value);
            }
        }
        address
    }

    /// A blank value removes the field.
    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(other, _)| other != name);
        if !value.trim().is_empty() {
            self.fields.push((name.into(), value.replace("\r\n", "\n").replace('\r', "\n")));
        }
        self
    }

    /// The field as it was typed. Empty if there is none.
    pub(super) fn typed(&self, name: &str) -> &str {
        self.fields().find(|(other, _)| *other == name).map_or("", |(_, value)| value)
    }

    /// The field without the space around it.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        Some(self.typed(name).trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Each symbol that has a field, and what was typed there.
    pub(super) fn sizes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields().filter_map(|(name, value)| Some((name.strip_prefix(SIZE_PREFIX)?, value)))
    }

    /// Another screen about the same model, at the same sizes of its inputs if that screen takes sizes.
    pub(super) fn turn_to(&self, screen: Screen) -> Self {
        let mut address = Self::of(screen).with("model", self.typed("model"));
        for (symbol, typed) in self.sizes().filter(|(symbol, _)| *symbol != PROMPT) {
            let field = format!("{SIZE_PREFIX}{symbol}");
            if screen.has_field(&field) {
                address = address.with(&field, typed);
            }
        }
        address
    }

    pub(super) fn query(&self) -> String {
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(self.fields()).finish()
    }

    pub(super) fn link(&self) -> String {
        if self.fields.is_empty() { self.screen.link() } else { format!("{}?{}", self.screen.link(), self.query()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_link_gives_its_question_back(model in "x\\PC*", symbol in "\\PC*", size in "[ &=+%#?]*1") {
            let address = Address::of(Screen::Fit).with("model", &model).with(&format!("size.{symbol}"), &size);
            let link = address.link();
            let parsed = Address::parse(Screen::Fit, link.strip_prefix("./fit?").unwrap());
            prop_assert_eq!(parsed.typed("model"), &model);
            prop_assert_eq!(parsed.sizes().collect::<Vec<_>>(), [(&*symbol, &*size)]);
            prop_assert!(http::HeaderValue::try_from(link).is_ok());
        }
    }

    #[test]
    fn the_sizes_of_inputs_go_along_to_a_screen_that_takes_them() {
        let address = Address::parse(Screen::Fit, "model=m&memory=8GiB&size.seq=64&size.prompt=8");
        assert_eq!(address.turn_to(Screen::Memory).link(), "./memory?model=m&size.seq=64");
        assert_eq!(address.turn_to(Screen::Model).link(), "./model?model=m");
    }

    #[test]
    fn only_the_screens_own_fields_are_kept_and_the_last_value_counts() {
        let address = Address::parse(Screen::Fit, "memory=8GiB&token=secret&runtime=+&memory=24GiB&find=x");
        assert_eq!(address.link(), "./fit?memory=24GiB");
    }
}
