//! Other servers' routes, put in our own terms: whisper-asr-webservice's, which Bazarr calls, and whisper.cpp's.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::response::Response;
use sensevox::output::Format;

use super::Server;
use super::error::ApiError;
use super::form::{Dialect, Form, switch};
use super::formats::ResponseFormat;
use super::transcriptions::answer;

const WEBSERVICE: Dialect = Dialect { file_field: "audio_file", fields: &[] };
const WHISPER_CPP: Dialect = Dialect {
    file_field: "file",
    fields: &[
        "response_format",
        "beam_size",
        "offset_t",
        "duration",
        "max_len",
        "translate",
        "diarize",
        "detect_language",
        "vad_min_silence_duration_ms",
    ],
};

/// A request's own fields. One that is empty counts as left out.
struct Fields(BTreeMap<String, String>);

pub async fn asr(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    let query = Fields::of_query(&request)?;
    answer(server, request, &WEBSERVICE, |form| {
        query.describe_audio(form)?;
        for (theirs, ours) in [("language", "language"), ("initial_prompt", "prompt")] {
            form.options.set(ours, query.text(theirs).unwrap_or_default());
        }
        match query.text("task").unwrap_or("transcribe") {
            "transcribe" => form.options.set("translate", "false"),
            "translate" => form.options.set("translate", "true"),
            other => return Err(ApiError::not_among("task", other, "transcribe or translate")),
        }
        // Bazarr passes the answer on as subtitles, where labels are not wanted unless they are asked for.
        let diarizes = query.switch("diarize")?.unwrap_or(false);
        form.options.set("diarize", &diarizes.to_string());
        if let (true, min @ Some(_), max) | (true, min, max @ Some(_)) =
            (diarizes, query.number("min_speakers")?, query.number("max_speakers")?)
        {
            form.options.set("speakers", &format!("{}-{}", min.unwrap_or(1), max.unwrap_or(i64::from(u32::MAX))));
        }
        form.reply.format = match query.text("output").unwrap_or("txt") {
            "json" => ResponseFormat::WhisperJson { names_language: false },
            name @ ("txt" | "srt" | "vtt" | "tsv") => ResponseFormat::File(name.parse().map_err(ApiError::internal)?),
            other => return Err(ApiError::not_among("output", other, "txt, srt, vtt, tsv or json")),
        };
        Ok(())
    })
    .await
}

pub async fn detect_language(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    let query = Fields::of_query(&request)?;
    answer(server, request, &WEBSERVICE, |form| {
        (form.reply.format, form.reply.stream) = (ResponseFormat::Language, false);
        [("language", "auto"), ("translate", "false")]
            .into_iter()
            .for_each(|(name, text)| form.options.set(name, text));
        query.describe_audio(form)
    })
    .await
}

pub async fn inference(State(server): State<Arc<Server>>, request: Request) -> Result<Response, ApiError> {
    answer(server, request, &WHISPER_CPP, |form| {
        let fields = Fields(form.foreign.iter().map(|(name, text)| (name.to_string(), text.clone())).collect());
        // There, a number of 0 or less stands for none.
        let positive = |name| Ok::<_, ApiError>(fields.number(name)?.filter(|&number| number > 0));
        let mut set = |name, value: Option<String>| form.options.set(name, &value.unwrap_or_default());
        let (start, seconds) = (positive("offset_t")?, |millis: i64| (millis as f64 / 1000.0).to_string());
        set("start", start.map(seconds));
        set("end", positive("duration")?.map(|length| seconds(length.saturating_add(start.unwrap_or(0)))));
        set("beam_size", positive("beam_size")?.map(|size| size.to_string()));
        set("max_line_width", positive("max_len")?.map(|width| width.to_string()));
        set("max_lines", positive("max_len")?.map(|_| "1".into()));
        set("vad_silence", positive("vad_min_silence_duration_ms")?.map(|millis| millis.to_string()));
        set("translate", fields.switch("translate")?.map(|is_on| is_on.to_string()));
        set("diarize", fields.switch("diarize")?.map(|is_on| is_on.to_string()));
        set("language", fields.switch("detect_language")?.filter(|&is_on| is_on).map(|_| "auto".into()));
        form.reply.format = match fields.text("response_format").unwrap_or("json") {
            "json" => ResponseFormat::Json,
            "text" => ResponseFormat::File(Format::Txt),
            "srt" => ResponseFormat::File(Format::Srt),
            "vtt" => ResponseFormat::File(Format::Vtt),
            "verbose_json" => ResponseFormat::WhisperJson { names_language: true },
            other => return Err(ApiError::not_among("response_format", other, "json, text, srt, vtt or verbose_json")),
        };
        Ok(())
    })
    .await
}

impl Fields {
    fn of_query(request: &Request) -> Result<Self, ApiError> {
        let query =
            Query::try_from_uri(request.uri()).map_err(|cause| ApiError::invalid("query", cause.body_text()))?;
        Ok(Self(query.0))
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    fn number(&self, name: &'static str) -> Result<Option<i64>, ApiError> {
        self.text(name)
            .map(|text| text.parse().map_err(|_| ApiError::not_among(name, text, "a whole number")))
            .transpose()
    }

    fn switch(&self, name: &'static str) -> Result<Option<bool>, ApiError> {
        self.text(name).map(|text| switch(name, text)).transpose()
    }

    /// `encode=false` says that the upload is decoded already.
    fn describe_audio(&self, form: &mut Form) -> Result<(), ApiError> {
        if self.switch("encode")? == Some(false) {
            [("raw", "16000"), ("raw_format", "s16le")]
                .into_iter()
                .for_each(|(name, text)| form.options.set(name, text));
        }
        Ok(())
    }
}
