//! The fewest edits between two lists of words, found in linear memory by Hirschberg's method.

pub(super) type Pair = (Option<String>, Option<String>);

pub(super) fn align(left: &[String], right: &[String], pairs: &mut Vec<Pair>) {
    match (left, right) {
        ([], _) => pairs.extend(right.iter().map(|word| (None, Some(word.clone())))),
        (_, []) => pairs.extend(left.iter().map(|word| (Some(word.clone()), None))),
        ([only], _) => {
            let partner = right.iter().position(|word| word == only).unwrap_or(0);
            let pair = |(index, word): (usize, &String)| ((index == partner).then(|| only.clone()), Some(word.clone()));
            pairs.extend(right.iter().enumerate().map(pair));
        }
        _ => {
            let (head, tail) = left.split_at(left.len() / 2);
            let (forwards, backwards) =
                (distances(head.iter(), right.iter()), distances(tail.iter().rev(), right.iter().rev()));
            let cut =
                (0..=right.len()).rev().min_by_key(|&cut| forwards[cut] + backwards[right.len() - cut]).unwrap_or(0);
            align(head, &right[..cut], pairs);
            align(tail, &right[cut..], pairs);
        }
    }
}

/// From all of `left` to each leading part of `right`.
fn distances<'a>(
    left: impl Iterator<Item = &'a String>,
    right: impl Iterator<Item = &'a String> + Clone,
) -> Vec<usize> {
    let mut row = Vec::from_iter(0..=right.clone().count());
    for word in left {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, other) in right.clone().enumerate() {
            let best = (diagonal + usize::from(word != other)).min(row[index].min(row[index + 1]) + 1);
            diagonal = std::mem::replace(&mut row[index + 1], best);
        }
    }
    row
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::Score;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn it_shows_as_many_errors_as_are_counted(left in "([abc] ){0,12}", right in "([abc] ){0,12}") {
            let (said, heard): (Vec<_>, Vec<_>) = Score::align(&left, &right, false).into_iter().unzip();
            let errors = said.iter().zip(&heard).filter(|(said, heard)| said != heard).count();
            prop_assert_eq!(errors, Score::of(&left, &right).word_errors);
            let line = |words: Vec<Option<String>>| String::from_iter(words.into_iter().flatten().map(|word| word + " "));
            prop_assert_eq!((line(said), line(heard)), (left, right));
        }
    }
}
