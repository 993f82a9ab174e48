//! Spoken numbers as digits. They are built as text, so no length overflows.

pub(super) const CURRENCIES: [char; 4] = ['$', '£', '€', '¢'];

#[rustfmt::skip]
const SMALL: [(&str, u8); 28] = [
    ("zero", 0), ("one", 1), ("two", 2), ("three", 3), ("four", 4), ("five", 5), ("six", 6), ("seven", 7), ("eight", 8),
    ("nine", 9), ("ten", 10), ("eleven", 11), ("twelve", 12), ("thirteen", 13), ("fourteen", 14), ("fifteen", 15),
    ("sixteen", 16), ("seventeen", 17), ("eighteen", 18), ("nineteen", 19), ("twenty", 20), ("thirty", 30),
    ("forty", 40), ("fifty", 50), ("sixty", 60), ("seventy", 70), ("eighty", 80), ("ninety", 90),
];

#[rustfmt::skip]
const SCALES: [(&str, usize); 12] = [
    ("hundred", 2), ("thousand", 3), ("million", 6), ("billion", 9), ("trillion", 12), ("quadrillion", 15),
    ("quintillion", 18), ("sextillion", 21), ("septillion", 24), ("octillion", 27), ("nonillion", 30),
    ("decillion", 33),
];

#[rustfmt::skip]
const IRREGULAR: [(&str, u8, &str); 8] = [
    ("first", 1, "st"), ("second", 2, "nd"), ("third", 3, "rd"), ("fifth", 5, "th"), ("eighth", 8, "th"),
    ("ninth", 9, "th"), ("twelfth", 12, "th"), ("sixes", 6, "s"),
];

#[derive(Clone, Copy)]
enum Numeral {
    Small(u8),
    /// A power of ten, by its zeros.
    Scale(usize),
}

impl Numeral {
    fn cardinal(word: &str) -> Option<Self> {
        let word = if matches!(word, "o" | "oh") { "zero" } else { word };
        let small = SMALL.iter().find(|(name, _)| *name == word).map(|&(_, value)| Self::Small(value));
        small.or_else(|| SCALES.iter().find(|(name, _)| *name == word).map(|&(_, zeros)| Self::Scale(zeros)))
    }

    /// With the ending that its digits take: `th` for an ordinal, `s` for a plural, nothing for a cardinal.
    fn with_ending(word: &str) -> Option<(Self, &'static str)> {
        if let Some(&(_, value, ending)) = IRREGULAR.iter().find(|(name, ..)| *name == word) {
            return Some((Self::Small(value), ending));
        }
        // Whisper leaves these as words.
        if matches!(word, "os" | "oth" | "ohs" | "zeros") {
            return None;
        }
        ["", "s", "th"].into_iter().find_map(|ending| {
            let stem = word.strip_suffix(ending)?;
            let with_y = stem.strip_suffix("ie").map(|stem| format!("{stem}y"));
            Some((Self::cardinal(with_y.as_deref().unwrap_or(stem))?, ending))
        })
    }
}

#[derive(Default)]
struct Number {
    sign: Option<char>,
    digits: String,
    /// How many closing zeros the next word may fill: one after "twenty", but none after "ten" or "two oh".
    capacity: usize,
    ending: &'static str,
}

impl Number {
    /// The longest number that `words` open with, and the words after it.
    fn read<'a>(words: &'a [&'a str]) -> Option<(Self, &'a [&'a str])> {
        let (sign, mut rest) = match words {
            ["minus" | "negative", rest @ ..] => (Some('-'), rest),
            ["plus" | "positive", rest @ ..] => (Some('+'), rest),
            _ => (None, words),
        };
        let mut number = Self { sign, ..Self::default() };
        while number.ending.is_empty()
            && let Some(taken) = number.take(words[..words.len() - rest.len()].last().unwrap_or(&""), rest)
        {
            rest = &rest[taken..];
        }
        if number.digits.is_empty() {
            return None;
        }
        if number.ending.is_empty() {
            rest = &rest[number.take_unit(rest)..];
        }
        Some((number, rest))
    }

    /// Goes on with the first few of `words`, if they belong to this number, and says how many.
    fn take(&mut self, previous: &str, words: &[&str]) -> Option<usize> {
        let previous = Numeral::cardinal(previous);
        let is_small = |word| matches!(Numeral::cardinal(word), Some(Numeral::Small(_)));
        match *words {
            ["and", "a", "half", ..] if previous.is_some() => {
                self.append(".5");
                return Some(3);
            }
            ["and", next, ..] if matches!(previous, Some(Numeral::Scale(_))) => _ = Numeral::with_ending(next)?,
            ["point", next, ..] if is_small(next) || is_decimal(next) => self.append("."),
            [times @ ("double" | "triple"), next, ..] => {
                let Numeral::Small(value @ ..20) = Numeral::cardinal(next)? else { return None };
                self.append(&value.to_string().repeat(if times == "double" { 2 } else { 3 }));
                return Some(2);
            }
            [word, ..] if self.digits.ends_with('.') && is_decimal(word) => self.append(word),
            [word, ..] if self.digits.is_empty() && is_decimal(word.strip_prefix(CURRENCIES).unwrap_or(word)) => {
                self.start_written(word);
            }
            [word, ..] => {
                let (numeral, ending) = Numeral::with_ending(word)?;
                match numeral {
                    Numeral::Small(value) => self.add(value),
                    Numeral::Scale(zeros) => self.scale(zeros)?,
                }
                self.ending = ending;
            }
            [] => return None,
        }
        Some(1)
    }

    fn take_unit(&mut self, words: &[&str]) -> usize {
        match words {
            ["dollar" | "dollars", ..] => self.sign = Some('$'),
            ["pound" | "pounds", ..] => self.sign = Some('£'),
            ["euro" | "euros", ..] => self.sign = Some('€'),
            ["cent" | "cents", ..] => self.sign = Some('¢'),
            ["percent", ..] | ["per", "cent", ..] => self.ending = "%",
            _ => return 0,
        }
        if words[0] == "per" { 2 } else { 1 }
    }

    /// Whole numbers lose their idle zeros, so that `$5.00` is `$5`.
    fn start_written(&mut self, word: &str) {
        self.sign = word.chars().next().filter(|first| CURRENCIES.contains(first)).or(self.sign);
        let digits = word.trim_start_matches(CURRENCIES);
        match shifted(digits, 0) {
            Some(whole) => (self.capacity, self.digits) = (closing_zeros(&whole), whole),
            None => self.append(digits),
        }
    }

    fn append(&mut self, digits: &str) {
        self.digits.push_str(digits);
        self.capacity = 0;
    }

    /// What does not fit in the closing zeros goes after them, as in a year or a telephone number.
    fn add(&mut self, value: u8) {
        let digits = value.to_string();
        if value > 0 && digits.len() <= self.capacity {
            self.digits.truncate(self.digits.len() - digits.len());
        }
        self.append(&digits);
        self.capacity = usize::from(value >= 20);
    }

    /// Fails where the product is not whole, and the scale then starts another number.
    fn scale(&mut self, zeros: usize) -> Option<()> {
        let digits = if self.digits.is_empty() { "1" } else { &self.digits };
        let (head, group) = digits.split_at(digits.len().saturating_sub(3));
        let product = shifted(group, zeros).filter(|product| product != "0" && !digits.contains('.'));
        // In "two million five thousand" only the last group is multiplied, into the zeros of what came before.
        self.digits = if let Some(product) = product
            && let Some(kept) = format!("{head}000").strip_suffix(&"0".repeat(product.len()))
            && !kept.is_empty()
        {
            format!("{kept}{product}")
        } else {
            shifted(digits, zeros)?
        };
        self.capacity = closing_zeros(&self.digits);
        Some(())
    }

    /// Takes in the cents that follow a whole amount of money, and gives the words after them.
    fn take_cents<'a>(&mut self, words: &'a [&'a str]) -> &'a [&'a str] {
        if matches!(self.sign, Some('$' | '£' | '€'))
            && self.ending.is_empty()
            && !self.digits.contains('.')
            && let Some((cents, rest)) = Self::read(words.strip_prefix(&["and"]).unwrap_or(words))
            && cents.sign == Some('¢')
            && cents.digits.len() <= 2
        {
            self.append(&format!(".{:0>2}", cents.digits));
            return rest;
        }
        words
    }

    fn written(&self) -> String {
        let Self { sign, digits, ending, .. } = self;
        let cents = digits.starts_with("0.").then(|| shifted(digits, 2)).flatten();
        match (sign, cents) {
            // More often a pronoun than a count.
            (None, _) if digits == "1" && matches!(*ending, "" | "s") => format!("one{ending}"),
            (Some('$' | '£' | '€'), Some(cents)) => format!("¢{cents}{ending}"),
            _ => format!("{}{digits}{ending}", String::from_iter(sign)),
        }
    }
}

/// The words of `text`, with each number as one word.
pub(super) fn in_digits(text: &str) -> Vec<String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let (mut rest, mut written) = (words.as_slice(), Vec::new());
    while let [word, after @ ..] = rest {
        if let Some((mut number, after)) = Number::read(rest) {
            rest = number.take_cents(after);
            written.push(number.written());
        } else {
            rest = after;
            written.push((*word).to_owned());
        }
    }
    written
}

fn is_decimal(word: &str) -> bool {
    word.splitn(2, '.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

fn closing_zeros(digits: &str) -> usize {
    digits.len() - digits.trim_end_matches('0').len()
}

/// The digits times a power of ten, if that is a whole number.
fn shifted(digits: &str, zeros: usize) -> Option<String> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let product = format!("{whole}{fraction:0<zeros$}");
    (fraction.len() <= zeros && !fraction.contains('.')).then(|| format!("{:0>1}", product.trim_start_matches('0')))
}

#[cfg(test)]
mod tests {
    use super::super::tests::check;

    #[test]
    fn cardinals_add_up() {
        check(&[
            ("twenty-five", "25"),
            ("a hundred and five", "a 105"),
            ("twelve hundred", "1200"),
            ("two thousand and nineteen", "2019"),
            ("three million two hundred and ten thousand six hundred one", "3210601"),
            ("two thousand million", "2000000000"),
            ("1,234,567 or 1500 million", "1234567 or 1500000000"),
            ("minus forty or plus 3", "-40 or +3"),
        ]);
    }

    #[test]
    fn years_and_codes_are_strung_together() {
        check(&[
            ("nineteen ninety five", "1995"),
            ("twenty twenty", "2020"),
            ("ten five", "105"),
            ("one oh one", "101"),
            ("oh hundred twenty", "020"),
            ("double three triple oh seven", "330007"),
            ("B52 at 10am", "b 52 at 10 am"),
        ]);
    }

    #[test]
    fn ordinals_and_plurals_keep_their_endings() {
        check(&[
            ("first, twenty-second, third", "1st 22nd 3rd"),
            ("twenty ninth, twelfth, fortieth, two hundredth", "29th 12th 40th 200th"),
            ("the nineteen sixties, the 1960s", "the 1960s the 1960s"),
            ("sixes and sevens, thousands", "6s and 7s 1000s"),
        ]);
    }

    #[test]
    fn decimals_take_a_point() {
        check(&[
            ("three point one four", "3.14"),
            ("zero point twenty five", "0.25"),
            ("one and a half", "1.5"),
            ("two and a half million, or 2.5 million", "2500000 or 2500000"),
            ("1.2345 hundred", "1.2345 100"),
        ]);
    }

    #[test]
    fn money_and_percentages_take_signs() {
        check(&[
            ("twenty dollars and seven cents", "$20.07"),
            ("five pounds, ten euros, one dollar", "£5 €10 $1"),
            ("$5.00 or $20 million", "$5 or $20000000"),
            ("fifty cents or $0.50", "¢50 or ¢50"),
            ("ten percent, ten per cent, 10%", "10% 10% 10%"),
        ]);
    }

    #[test]
    fn words_that_are_no_numbers_stay() {
        let texts = ["no one and the ones", "the point and a half", "positive and negative", "double dollars per cent"];
        check(&texts.map(|text| (text, text)));
    }

    #[test]
    fn numbers_may_have_any_length() {
        let nines = "9".repeat(5000);
        check(&[
            (&"nine ".repeat(5000), &nines),
            (&format!("{nines} decillion"), &format!("{nines}{}", "0".repeat(33))),
        ]);
    }
}
