//! Made-up scores, for what the stand-ins never say: mixed scripts, quotes, alternative tokens.

use proptest::prelude::*;

use super::hotwords::Hotwords;
use super::timing::RowTimes;
use super::*;
use crate::segment::Speech;
use crate::testing::seeded;

const TIMES: RowTimes = RowTimes { first: -0.03, step: 0.06, marks_open_words: true };

/// One row for each word of `script`, which lists alternatives as `best|second:cost`. `_` is the blank.
fn rows(script: &str) -> (Vocabulary, Vec<Vec<Candidate>>) {
    let mut pieces = vec!["_".to_owned()];
    let mut candidate = |alternative: &str| {
        let (piece, cost) =
            alternative.split_once(':').map_or((alternative, 0.0), |(piece, cost)| (piece, cost.parse().unwrap()));
        if !pieces.iter().any(|known| known == piece) {
            pieces.push(piece.into());
        }
        Candidate { id: pieces.iter().position(|known| known == piece).unwrap() as u32, log_probability: -cost }
    };
    let rows = script.split(' ').map(|row| row.split('|').map(&mut candidate).collect()).collect();
    (Vocabulary::new(pieces.clone(), pieces.len(), 0), rows)
}

fn tokens(script: &str) -> (Vocabulary, Vec<Token>) {
    let (vocabulary, rows) = rows(script);
    (vocabulary, ctc::collapse(&rows.concat(), 0))
}

fn group(tokens: &[Token], vocabulary: &Vocabulary) -> Vec<words::Spelling> {
    words::group(tokens.iter().map(|token| (token, vocabulary.text(token.id))))
}

fn with_hotwords(script: &str, phrases: &[&str]) -> String {
    let (vocabulary, rows) = rows(script);
    let hotwords = Hotwords::new(&vocabulary, &phrases.iter().map(|&phrase| phrase.into()).collect::<Vec<_>>());
    let path = hotwords.search(rows.iter().map(Vec::as_slice), &vocabulary);
    words::line(&ctc::collapse(&path, 0), &vocabulary, false)
}

#[test]
fn pieces_group_into_words_with_their_punctuation() {
    let cases: [(&str, &str, &[&str]); 10] = [
        ("h h e l _ l o ▁ ▁ _ ▁ y o u ▁", "hello you", &["hello", "you"]),
        ("▁He ▁said , ▁ \" it ' s ▁ $ 3 . 5 \" .", "He said, \"it's $3.5\".", &["He", "said,", "\"it's", "$3.5\"."]),
        ("早 上 9 点 ， 用 i Phone 。", "早上9点，用iPhone。", &["早", "上", "9", "点，", "用", "iPhone。"]),
        ("说 「 好 」 OK ， go", "说「好」OK，go", &["说", "「好」", "OK，", "go"]),
        ("▁3 시 에 ▁가 요 .", "3시에 가요.", &["3시에", "가요."]),
        ("▁yes ▁ — ▁no ▁ !", "yes — no !", &["yes", "— no !"]),
        ("▁a <unk> ▁b", "a b", &["a", "b"]),
        ("▁今日 は ▁ 晴 れ 、 ▁9 ▁時", "今日は晴れ、9時", &["今", "日", "は", "晴", "れ、", "9", "時"]),
        ("▁OK . ▁請 ▁go", "OK. 請go", &["OK.", "請", "go"]),
        ("你好", "你好", &["你", "好"]),
    ];
    for (script, line, expected) in cases {
        let (vocabulary, tokens) = tokens(script);
        assert_eq!(words::line(&tokens, &vocabulary, false), line);
        assert_eq!(group(&tokens, &vocabulary).iter().map(|word| &word.text).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_word_ends_where_its_sound_does_and_is_as_likely_as_its_pieces() {
    let (vocabulary, tokens) = tokens("_ _ _ _ ▁win:0.2 dow:0.6 dow:0.4 _ _ _ _ _ _ _ _ _ _ _ _ .:3 _ _");
    let end_with = |loudness: Vec<f32>| {
        let word =
            timing::place(group(&tokens, &vocabulary), TIMES, &Speech { loudness, ..Speech::without_audio(24_000) })
                .remove(0);
        assert!((word.start - 0.21).abs() < 1e-6 && (word.probability - (-0.3f32).exp()).abs() < 1e-6);
        (word.end * 100.0).round() as usize
    };
    let sounding = |spans: &[std::ops::Range<usize>]| {
        (0..150).map(|frame| if spans.iter().any(|span| span.contains(&frame)) { 40.0 } else { 0.0 }).collect()
    };
    assert_eq!(end_with(sounding(&[20..45, 50..60])), 60, "a closure lies within the word");
    assert_eq!(end_with(sounding(&[20..45, 70..90])), 45, "a sound after a pause does not");
    assert_eq!(end_with(sounding(&[0..60, 60..150])), 81, "in unbroken sound its letters set the limit");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_pieces_give_ordered_words_that_hold_all_the_text(
        pieces in prop::collection::vec(prop::sample::select(&["_", "▁", "▁a", "b", "7", ".", "「", "。", "好", "你好呀", "한"][..]), 1..40),
        loudness in prop::collection::vec(0.0..60f32, 0..240),
    ) {
        let (vocabulary, tokens) = tokens(&pieces.join(" "));
        let line = words::line(&tokens, &vocabulary, false);
        let speech = Speech { start: 16_000, loudness, ..Speech::without_audio(16_000 + 960 * pieces.len() as u64) };
        let placed = timing::place(group(&tokens, &vocabulary), TIMES, &speech);
        let times = placed.iter().flat_map(|word| [word.start, word.end]);
        prop_assert!([1.0].into_iter().chain(times).chain([seconds(speech.end)]).is_sorted());
        let written: String = placed.iter().map(|word| word.text.replace(' ', "")).collect();
        prop_assert_eq!(written, if line.contains(char::is_alphanumeric) { line.replace(' ', "") } else { String::new() });
    }

    #[test]
    fn phrases_that_no_path_completes_change_nothing(
        choices in prop::collection::vec((prop::sample::subsequence(vec!["_", "▁", "a", "b", "c"], 3).prop_shuffle(), 0.1..5f32), 1..60),
    ) {
        let rows = choices.iter().map(|(alternatives, cost)| format!("{}|{}:{cost}|{}:{}", alternatives[0], alternatives[1], alternatives[2], 2.0 * cost));
        // The z is in the vocabulary, but never within reach.
        let script = format!("{} _|z:99", rows.collect::<Vec<_>>().join(" "));
        prop_assert_eq!(with_hotwords(&script, &["abcz", "ab caz", "baz"]), with_hotwords(&script, &[]));
    }
}

#[test]
fn a_phrase_wins_only_with_acoustic_support() {
    assert_eq!(with_hotwords("▁vul can|kan:3 ▁rocks", &["VULKAN"]), "vulkan rocks");
    assert_eq!(with_hotwords("▁vul can|kan:9 ▁rocks", &["vulkan"]), "vulcan rocks");
    assert_eq!(with_hotwords("_|▁vulkan:7 ▁rocks", &["vulkan"]), "rocks");
    assert_eq!(with_hotwords("▁knew|▁New:2 _ ▁York", &["new  york"]), "New York");
    assert_eq!(with_hotwords("▁knew|▁New:2 _ ▁Yorkers _|▁York:99", &["new york"]), "knew Yorkers");
    assert_eq!(with_hotwords("去 喝|和:2 茶|查:2 吧", &["和查"]), "去和查吧");
    assert_eq!(with_hotwords("去 喝|和:4 茶|查:4 吧", &["和查"]), "去喝茶吧");
    assert_eq!(with_hotwords("▁서 올|울:2 에서", &["서울"]), "서울에서");
}

#[test]
fn a_long_piece_needs_support_of_its_own_and_is_never_doubled() {
    let heard = |script| with_hotwords(script, &["transcription"]);
    assert_eq!(heard("▁the ▁translation|▁transcription:4"), "the transcription");
    assert_eq!(heard("▁the _|▁transcription:6"), "the");
    assert_eq!(heard("_|▁transcription:1 ▁transcription|_:1 ▁transcription|_:1 _|▁transcription:1"), "transcription");
    assert_eq!(heard("▁transcription|_:2 _|▁transcription:2 ▁transcription|_:2"), "transcription transcription");
}

#[test]
fn a_phrase_in_a_long_list_needs_more_support() {
    let others: Vec<String> =
        (1..1000).map(|count| format!("{count:b}").replace('0', "can").replace('1', "kan")).collect();
    let list: Vec<&str> = others.iter().map(String::as_str).chain(["vulkan"]).collect();
    assert_eq!(with_hotwords("▁vul can|kan:3", &list), "vulcan");
    assert_eq!(with_hotwords("▁vul can|kan:2", &list), "vulkan");
}

#[test]
fn a_common_word_counts_in_a_short_list_and_hardly_in_a_long_one() {
    let bonus = |word: &str, others: usize| {
        let list = Vec::from_iter((0..others).map(|other| format!("other{other}")).chain([word.into()]));
        let hotwords = Hotwords::of_any_spelling(&list, |phrase| phrase == "understood");
        hotwords.advance(HotwordMatch::default(), &format!("{word} ")).1
    };
    assert!(bonus("understood", 3) > 5.0 && bonus("understood", 999) < 1.0 && bonus("Kubernetes", 999) > 5.0);
}

#[test]
fn text_keeps_to_a_phrase_until_it_leaves_it_even_for_another() {
    let hotwords = Hotwords::of_any_spelling(&["issue".into(), "they".into()], |_| false);
    let keeps = |before, text| hotwords.keeps_to_phrase(hotwords.advance(HotwordMatch::default(), before).0, text);
    assert!(keeps("is", "su") && keeps("is", "") && keeps("issue", " zoo"));
    assert!(!keeps("is", " the") && !keeps("issue", "s"));
}

#[test]
fn a_weight_multiplies_a_phrase_s_bonus() {
    assert_eq!(with_hotwords("▁vul can|kan:12", &["vulkan :2.5"]), "vulkan");
    assert_eq!(with_hotwords("▁vul can|kan:12", &["vulkan", "vul :5"]), "vulcan");
    assert_eq!(with_hotwords("▁vul can|kan:4", &["vulkan\t0.5"]), "vulcan");
}

#[test]
fn a_phrase_matches_whole_words_only() {
    assert_eq!(with_hotwords("▁s cut|cat:1 ter", &["cat"]), "scutter");
    assert_eq!(with_hotwords("▁ cut|cat:1 .", &["cat"]), "cat.");
}

/// Through the search and the spotter. The vocabulary has every Latin letter.
fn spotted(script: &str, phrases: &[&str]) -> String {
    let alphabet = String::from_iter(('a'..='z').chain(['A', '明']).map(|letter| format!("|{letter}:99")));
    let (vocabulary, rows) = rows(&format!("{script} _{alphabet}"));
    let pair =
        |row: &[Candidate], at: usize| row.get(at).map_or([0.0, -99.0], |own| [own.id as f32, own.log_probability]);
    let scores = Scores::new(&Vec::from_iter(rows.iter().flat_map(|row| [pair(row, 0), pair(row, 1)]).flatten()), 4);
    let options = crate::Options { hotwords: phrases.iter().map(|&own| own.into()).collect(), ..Default::default() };
    let (decoder, speech) = (ctc::CtcDecoder::new(&vocabulary, (&options).into()), Speech::without_audio(160_000));
    let (segment, _) =
        decoder.segment(decoder.search(&scores, &vocabulary, 0, &speech).unwrap(), &vocabulary, TIMES, &speech);
    assert_eq!(crate::text::script::join_words(segment.words.iter().map(|word| &word.text[..])), segment.text);
    assert!(segment.words.iter().flat_map(|word| [word.start, word.end]).is_sorted());
    segment.text
}

#[test]
fn a_phrase_that_sounds_like_the_text_is_spotted_however_sure_the_model_is() {
    assert_eq!(spotted("▁to ▁ \" Oat ley ' s ! \"", &["Ottley"]), "to \"Ottley's!\"");
    assert_eq!(spotted("▁Ic thio ▁saur us , ▁he ▁said", &["ichthyosaurus"]), "Ichthyosaurus, he said");
    assert_eq!(spotted("▁in ▁sanfran sisko .", &["San Francisco"]), "in San Francisco.");
    assert_eq!(spotted("▁house ▁clean ing", &["housecleaning"]), "housecleaning");
    assert_eq!(spotted("▁Ru dol phu", &["Rodolfo"]), "Rodolfo");
    assert_eq!(spotted("▁answer ed", &["answerd :0.5"]), "answerd");
}

#[test]
fn a_phrase_with_a_small_bonus_does_not_take_the_ending_from_its_own_word() {
    assert_eq!(spotted("▁the ▁enemy ' s|_:0.2 ▁horse", &["enemy :0.35"]), "the enemy's horse");
}

#[test]
fn spotting_leaves_other_sounds_short_words_and_listed_words_alone() {
    assert_eq!(spotted("▁the ▁motion ▁of ▁a ▁cot", &["lotion", "cat"]), "the motion of a cot");
    assert_eq!(spotted("▁house , ▁clean ing", &["housecleaning"]), "house, cleaning");
    assert_eq!(spotted("▁Kristine ▁and ▁Christina", &["Christina", "Kristine"]), "Kristine and Christina");
    assert_eq!(spotted("▁Oat ley", &["Ottley :0"]), "Oatley");
    assert_eq!(spotted("王 小 红", &["王小明"]), "王小红");
}

#[test]
fn phrases_that_the_vocabulary_cannot_spell_are_named() {
    let phrases = ["Hello World", "", "今天", "Привет", "hello 🙂"].map(String::from);
    let options = crate::Options { hotwords: phrases.to_vec(), ..Default::default() };
    let [first, second] = &crate::testing::Loaded::tiny().decoder(&options).unwrap().warnings()[..] else { panic!() };
    assert!(first.contains("\"Привет\"") && second.contains("\"hello 🙂\""));
}

#[test]
fn lists_are_read_as_people_save_them() {
    let list = "\u{feff}New  York\r\n\r\n  vulkan\t\nnew york\r你好\u{3000}\nVULKAN";
    assert_eq!(parse_hotwords(list.as_bytes()).unwrap(), ["New York", "vulkan", "你好"]);
    let utf16: Vec<u8> = "vulkan".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [(&utf16[..], "looks like UTF-16"), (b"tea\ncaf\xe9", "not UTF-8 at line 2")] {
        assert!(parse_hotwords(bytes).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn seconds_of_voice_without_any_text_get_a_warning() {
    let warning = |parts: &[(u64, bool, bool)]| {
        let mut tally = SpeechTally::default();
        for &(samples, is_voice, gave_text) in parts {
            tally.add(if is_voice { samples } else { 0 }, gave_text);
        }
        tally.warning()
    };
    let text = warning(&[(24_000, true, false); 2]).unwrap().message;
    assert!(text.contains("3.0 s") && text.contains("check") && text.contains("`cmvn = false`"));
    for parts in
        [&[(24_000, true, false)][..], &[(99_000, false, false)], &[(99_000, true, false), (9_000, true, true)]]
    {
        assert_eq!(warning(parts), None);
    }
}
